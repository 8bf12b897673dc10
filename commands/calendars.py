"""The commands that read, set and delete a tenant's calendars."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from commands import idempotency
from commands.duties.replanner import replan_jobs
from commands.ports import Session, Store
from commands.requests import JobWrite
from commands.tenants import ensure_tenants
from commands.transactions import transact
from domain.errors import Invalid, KeyReused, NotFound, Unavailable, WrongState
from domain.ids import calendar_stream
from domain.named_calendar import (
    MAX_CALENDARS,
    MAX_PENDING_CHANGES,
    CalendarDeleted,
    CalendarSet,
    NamedCalendar,
    may_affect_claims,
    unknown_calendar,
)
from domain.request_key import RequestKey
from domain.schedule.calendar import Calendar

# A change reaches this many jobs before it is acknowledged. The replanner does the rest.
_JOBS_AT_ONCE = 50


def get_calendar(store: Store, tenant: str, name: str) -> NamedCalendar:
    with store.session() as session:
        if calendar := session.calendars.read(calendar_stream(tenant, name)):
            return calendar
        raise NotFound(f"there is no calendar {name}")


def list_calendars(store: Store, tenant: str, after: str, limit: int) -> list[NamedCalendar]:
    """Returns up to `limit` of the tenant's calendars whose names sort after `after`."""
    with store.session() as session:
        return session.calendars.page(tenant, after, limit)


def put_calendar(
    store: Store,
    tenant: str,
    name: str,
    days: Calendar,
    dry_run: bool = False,
    key: RequestKey | None = None,
) -> tuple[NamedCalendar, bool]:
    """Creates a calendar or replaces its closed days. Returns it, and whether it was created.

    Its cost does not depend on the number of jobs that name the calendar.
    """
    stream = calendar_stream(tenant, name)

    def work(session: Session) -> tuple[NamedCalendar, bool]:
        if not dry_run:
            ensure_tenants(session, [tenant])
            session.tenants.lock(tenant)
        stored = session.calendars.read(stream)
        if idempotency.changes_made(session, key):
            if stored is None:
                raise KeyReused(
                    f"this idempotency key's calendar, {name}, was deleted; use a new key"
                )
            return stored, False
        if stored and stored.days == days:
            return stored, False
        _check_limits(session, tenant, stored)
        now = session.present().now
        calendar = NamedCalendar(tenant, name, session.repository.version(stream) + 1, now, days)
        if not dry_run:
            session.append_all([CalendarSet(calendar, key.used(now) if key else None)])
            if stored and may_affect_claims(stored.days, days, now):
                session.leases.recall_calendar(stream, calendar.version)
        return calendar, stored is None

    calendar, created = transact(store, work)
    if not created and not dry_run:
        # The change is stored, so if this fails it is left to the replanner.
        with suppress(Unavailable):
            replan_jobs(store, stream, _JOBS_AT_ONCE)
    return calendar, created


def delete_calendar(
    store: Store, tenant: str, name: str, dry_run: bool = False, key: RequestKey | None = None
) -> None:
    """Deletes a calendar, if it exists. Raises WrongState while a job still names it."""
    stream = calendar_stream(tenant, name)

    def work(session: Session) -> None:
        session.tenants.lock(tenant)
        # This lock waits for job writes that name the calendar, so the check below sees them.
        stored = session.calendars.read(stream, lock=True)
        if idempotency.changes_made(session, key) or stored is None:
            return
        if users := session.calendars.jobs_behind(stream, stored.version + 1, 1):
            job = session.jobs.read(users).get(users[0])
            raise WrongState(
                f"{f'the job {job.id}' if job else 'a job'} names the calendar {name};"
                " change or delete every job that does, and try again"
            )
        if not dry_run:
            now = session.present().now
            deleted = replace(stored, version=stored.version + 1, changed_at=now)
            session.append_all([CalendarDeleted(deleted, key.used(now) if key else None)])

    transact(store, work)


def lock_named(session: Session, writes: Sequence[JobWrite]) -> dict[str, NamedCalendar]:
    """Locks the calendars that these job writes name against deletion, until the commit.

    Returns those that exist, by stream id.
    """
    names = ((write.tenant, write.definition.schedule.calendar) for write in writes)
    return session.calendars.lock_existing(
        {calendar_stream(tenant, name) for tenant, name in names if name}
    )


def named_by(write: JobWrite, locked: Mapping[str, NamedCalendar]) -> NamedCalendar | None:
    """Returns the write's calendar from those of `lock_named`. Raises Invalid if it is unknown."""
    if (name := write.definition.schedule.calendar) is None:
        return None
    if calendar := locked.get(calendar_stream(write.tenant, name)):
        return calendar
    raise unknown_calendar(name)


def _check_limits(session: Session, tenant: str, stored: NamedCalendar | None) -> None:
    if stored is None:
        if session.calendars.count(tenant) >= MAX_CALENDARS:
            raise Invalid(
                "name", f"a tenant may have {MAX_CALENDARS:,} calendars; delete one that is unused"
            )
    elif session.calendars.jobs_behind(stored.stream, stored.version - MAX_PENDING_CHANGES + 1, 1):
        raise WrongState(
            f"the last {MAX_PENDING_CHANGES} changes of the calendar {stored.name} have yet to"
            " reach all of its jobs; try again in a minute"
        )
