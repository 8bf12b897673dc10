"""The commands that read and change a tenant's limits and signing secret."""

import secrets
from collections.abc import Callable, Collection

from msgspec.structs import replace

from commands import idempotency
from commands.ports import Session, Store
from commands.runs.revocation import revoke_tenant_claims
from commands.transactions import transact
from domain.limits import Limits
from domain.request_key import RequestKey
from domain.tenant import LimitsSet, SecretSet, Tenant, create_tenant, secret_from
from domain.times import Instant

_SECRET_BYTES = 32


def ensure_tenants(session: Session, names: Collection[str]) -> dict[str, Tenant]:
    """Returns those tenants by name, and creates the ones that are used for the first time."""
    tenants = session.tenants.read(names)
    new = [create_tenant(name, _entropy()) for name in names if name not in tenants]
    session.append_all(new)
    return tenants | {event.tenant.name: event.tenant for event in new}


def get_tenant(store: Store, name: str) -> Tenant:
    """Returns the tenant. A new one is created, so that its signing secret can be shown."""
    return transact(store, lambda session: ensure_tenants(session, [name])[name])


def get_limits(store: Store, name: str) -> Limits:
    """Returns the tenant's limits. It does not create a tenant that has never been used."""
    with store.session() as session:
        tenant = session.tenants.read([name]).get(name)
    return tenant.limits if tenant else Limits()


def set_limits(store: Store, name: str, limits: Limits, key: RequestKey | None = None) -> Tenant:
    return _change(store, name, key, lambda tenant, _: tenant.set_limits(limits))


def set_secret(
    store: Store, name: str, secret: str | None, key: RequestKey | None = None
) -> Tenant:
    """Rotates the tenant's signing secret to `secret`, or with None to a random one."""
    new = secret_from(_entropy()) if secret is None else secret
    return _change(
        store,
        name,
        key,
        lambda tenant, now: None if tenant.secret == new else tenant.set_secret(new, now),
    )


def _change(
    store: Store,
    name: str,
    key: RequestKey | None,
    decide: Callable[[Tenant, Instant], LimitsSet | SecretSet | None],
) -> Tenant:
    def work(session: Session) -> Tenant:
        tenant = ensure_tenants(session, [name])[name]
        if idempotency.changes_made(session, key):
            # The tenant is read again, since the first try may have committed a moment ago.
            return session.tenants.read([name])[name]
        now = session.present().now
        if (event := decide(tenant, now)) is None:
            return tenant
        session.append_all([replace(event, key=key.used(now) if key else None)])
        return event.tenant

    tenant = transact(store, work)
    # Attempts that were claimed ahead under the former limits or secret must be claimed again.
    revoke_tenant_claims(store, name)
    return tenant


def _entropy() -> bytes:
    return secrets.token_bytes(_SECRET_BYTES)
