import pytest
from msgspec.structs import replace

from domain.errors import Invalid
from domain.job import lifecycle
from domain.job.target import HttpTarget
from domain.job.urls import has_mask, masked_url
from domain.times import DAY
from tests.support.history import a_job, now
from tests.support.secrets import URLS


@pytest.mark.parametrize(("url", "masked"), URLS.items())
def test_the_parts_of_a_url_that_may_be_keys_are_masked(url, masked):
    assert masked_url(url) == masked_url(masked) == masked
    assert (has_mask(url), has_mask(masked)) == (False, masked != url)


def test_a_stored_url_that_looks_masked_does_not_block_an_edit():
    job = a_job("acme", target=HttpTarget("https://example.com/"))
    stored = replace(job.definition, target=HttpTarget("https://example.com/?glob=***"))
    draft = lifecycle.Draft(replace(stored, description="new"), b"null")
    assert lifecycle.redefine(replace(job, definition=stored), draft, now(), DAY).job.version == 2
    with pytest.raises(Invalid, match="%2A"):
        lifecycle.redefine(job, draft, now(), DAY)
