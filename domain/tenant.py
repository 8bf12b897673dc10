"""The Tenant aggregate: its limits and its signing secret."""

import base64
import binascii

from msgspec import Struct
from msgspec.structs import replace

from domain.errors import Invalid
from domain.ids import tenant_stream
from domain.limits import Limits
from domain.request_key import RequestKey
from domain.times import DAY, Duration, Instant

FORMER_SECRET_SIGNS_FOR: Duration = DAY

_SECRET_PREFIX = "whsec_"


class Tenant(Struct, frozen=True, array_like=True, gc=False):
    """A tenant's settings: its limits, and the secret with which its webhooks are signed."""

    name: str
    version: int
    secret: str
    limits: Limits = Limits()
    former_secret: str | None = None
    former_secret_until: Instant = 0

    def __repr__(self) -> str:
        return f"Tenant({self.name}, version {self.version})"

    def signing_secrets(self, now: Instant) -> tuple[str, ...]:
        """Returns the current secret and, for a day after a rotation, the former one too."""
        if self.former_secret and now < self.former_secret_until:
            return self.secret, self.former_secret
        return (self.secret,)

    def set_limits(self, limits: Limits) -> "LimitsSet":
        return LimitsSet(replace(self, version=self.version + 1, limits=limits))

    def set_secret(self, secret: str, now: Instant) -> "SecretSet":
        """Rotates the signing secret. Raises Invalid unless the new one has the `whsec_` form."""
        _check_secret(secret)
        return SecretSet(
            replace(
                self,
                version=self.version + 1,
                secret=secret,
                former_secret=self.secret,
                former_secret_until=now + FORMER_SECRET_SIGNS_FOR,
            )
        )


class TenantEvent(Struct, frozen=True, array_like=True, gc=False):
    """A change to a tenant. It carries the tenant's whole state after the change."""

    tenant: Tenant

    @property
    def originator_id(self) -> str:
        return tenant_stream(self.tenant.name)

    @property
    def originator_version(self) -> int:
        return self.tenant.version


class TenantCreated(TenantEvent, frozen=True):
    """A tenant was used for the first time."""


class LimitsSet(TenantEvent, frozen=True, omit_defaults=True):
    """A tenant's limits were replaced."""

    key: RequestKey | None = None


class SecretSet(TenantEvent, frozen=True, omit_defaults=True):
    """A tenant's signing secret was rotated."""

    key: RequestKey | None = None


def create_tenant(name: str, entropy: bytes) -> TenantCreated:
    return TenantCreated(Tenant(name, 1, secret_from(entropy)))


def secret_from(entropy: bytes) -> str:
    """Returns a signing secret, in its `whsec_` form, that is made of these random bytes."""
    return _SECRET_PREFIX + base64.b64encode(entropy).decode()


def _check_secret(secret: str) -> None:
    try:
        key = base64.b64decode(secret.removeprefix(_SECRET_PREFIX), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if not secret.startswith(_SECRET_PREFIX) or not 24 <= len(key) <= 64:
        raise Invalid(
            "secret",
            f'write "{_SECRET_PREFIX}" and then 24 to 64 bytes in base64,'
            " or leave the secret out to have one made",
        )
