import pytest

from domain.errors import Invalid
from domain.tenant import create_tenant, secret_from
from domain.times import DAY
from tests.support.stepped import START

TENANT = create_tenant("acme", b"a" * 32).tenant


def test_a_former_secret_signs_for_a_day_after_the_new_one():
    new = secret_from(b"b" * 32)
    rotated = TENANT.set_secret(new, START).tenant
    assert rotated.signing_secrets(START + DAY - 1) == (new, TENANT.secret)
    assert rotated.signing_secrets(START + DAY) == (new,)
    assert new not in repr(rotated)


@pytest.mark.parametrize(
    "secret",
    [secret_from(b"a" * 23), secret_from(b"a" * 65), "whsec_not base64", TENANT.secret[6:]],
)
def test_a_secret_needs_its_prefix_and_24_to_64_bytes(secret):
    with pytest.raises(Invalid, match="24 to 64 bytes"):
        TENANT.set_secret(secret, START)
