"""The commands that read, set and delete a tenant's throttles."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from commands import idempotency
from commands.ports import Session, Store
from commands.requests import JobWrite
from commands.tenants import ensure_tenants
from commands.transactions import transact
from domain.errors import Invalid, KeyReused, NotFound, WrongState
from domain.ids import throttle_stream
from domain.limits import Limits
from domain.request_key import RequestKey
from domain.throttle import MAX_THROTTLES, Throttle, ThrottleDeleted, ThrottleSet


def get_throttle(store: Store, tenant: str, name: str) -> Throttle:
    with store.session() as session:
        if throttle := session.throttles.read(throttle_stream(tenant, name)):
            return throttle
        raise NotFound(f"there is no throttle {name}")


def list_throttles(store: Store, tenant: str, after: str, limit: int) -> list[Throttle]:
    """Returns up to `limit` of the tenant's throttles whose names sort after `after`."""
    with store.session() as session:
        return session.throttles.page(tenant, after, limit)


def put_throttle(
    store: Store,
    tenant: str,
    name: str,
    limits: Limits,
    dry_run: bool = False,
    key: RequestKey | None = None,
) -> tuple[Throttle, bool]:
    """Creates a throttle or replaces its limits. Returns it, and whether it was created."""
    stream = throttle_stream(tenant, name)

    def work(session: Session) -> tuple[Throttle, bool]:
        if not dry_run:
            ensure_tenants(session, [tenant])
            session.tenants.lock(tenant)
        stored = session.throttles.read(stream)
        if idempotency.changes_made(session, key):
            if stored is None:
                raise KeyReused(
                    f"this idempotency key's throttle, {name}, was deleted; use a new key"
                )
            return stored, False
        if stored and stored.limits == limits:
            return stored, False
        if not stored and session.throttles.count(tenant) >= MAX_THROTTLES:
            raise Invalid(
                "name", f"a tenant may have {MAX_THROTTLES:,} throttles; delete one that is unused"
            )
        throttle = Throttle(tenant, name, session.repository.version(stream) + 1, limits)
        if not dry_run:
            session.append_all([ThrottleSet(throttle, _used(session, key))])
        return throttle, stored is None

    return transact(store, work)


def delete_throttle(
    store: Store, tenant: str, name: str, dry_run: bool = False, key: RequestKey | None = None
) -> None:
    """Deletes a throttle, if it exists. Raises WrongState while a job still names it."""
    stream = throttle_stream(tenant, name)

    def work(session: Session) -> None:
        session.tenants.lock(tenant)
        # This lock waits for job writes that name the throttle, so the check below sees them.
        stored = session.throttles.read(stream, lock=True)
        if idempotency.changes_made(session, key) or stored is None:
            return
        if users := session.throttles.jobs_naming(stream, 1):
            job = session.jobs.read(users).get(users[0])
            raise WrongState(
                f"{f'the job {job.id}' if job else 'a job'} names the throttle {name};"
                " change or delete every job that does, and try again"
            )
        if not dry_run:
            deleted = replace(stored, version=stored.version + 1)
            session.append_all([ThrottleDeleted(deleted, _used(session, key))])

    transact(store, work)


def lock_named(session: Session, writes: Sequence[JobWrite]) -> set[str]:
    """Locks the throttles that these job writes name against deletion, until the commit.

    Returns the stream ids of those that exist.
    """
    return session.throttles.lock_existing(
        {throttle_stream(w.tenant, name) for w in writes if (name := w.definition.throttle)}
    )


def require_named(write: JobWrite, locked: Collection[str]) -> None:
    """Raises Invalid if the write names a throttle that is not among those from `lock_named`."""
    name = write.definition.throttle
    if name and throttle_stream(write.tenant, name) not in locked:
        raise Invalid("throttle", f"there is no throttle {name}; create it first")


def _used(session: Session, key: RequestKey | None) -> RequestKey | None:
    return key.used(session.present().now) if key else None
