import pytest

from domain.run import attempting
from domain.run.token import read_token, split_token, stamped, token_of
from tests.support.builders import PROCESS, a_job, at, claimed, ending, waiting
from tests.support.stepped import FAILED

JOB = a_job()
RUN = claimed(JOB, waiting(JOB))
TOKEN = token_of(RUN)


def test_a_token_names_its_run_and_is_parsed_alike_with_and_without_checks():
    assert read_token(TOKEN) == split_token(TOKEN)
    assert read_token(TOKEN).run_id == RUN.id
    assert read_token(TOKEN).is_for(RUN)


def test_a_workers_token_also_carries_when_it_was_handed_over():
    token = read_token(stamped(TOKEN, at(11), leeway=5))
    assert (token.handed_at, token.leeway, token.is_for(RUN)) == (at(11), 5, True)


@pytest.mark.parametrize(
    "text", ["", RUN.id, f"{RUN.id}.", f"{RUN.id}.é", f"{TOKEN}.1", f"{TOKEN}.1.10", f"{TOKEN}\n"]
)
def test_malformed_text_is_no_token(text):
    assert read_token(text) is None


def test_a_token_is_stale_once_its_attempt_is_revoked_lost_or_followed_by_another():
    retrying = ending(JOB, RUN, FAILED).run
    for later in (
        attempting.revoke(RUN, at(5)).run,
        ending(JOB, RUN, attempting.LOST).run,
        attempting.claim(retrying, JOB, PROCESS, "07e2", at(30)).run,
    ):
        assert not split_token(TOKEN).is_for(later)
