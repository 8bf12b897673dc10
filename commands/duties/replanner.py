"""The replanner takes a change of a calendar to the jobs that nothing else has locked since."""

from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.transactions import transact

_JOBS = 250


class Replanner:
    """Each pass serves one calendar of one tenant, and the next pass the tenant after it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last_tenant = ""
        self._reached_in_this_round = 0

    def replan(self) -> bool:
        """One pass. True if more may be waiting."""
        with self._store.session() as session:
            pending = session.calendars.next_pending(self._last_tenant)
        if pending is None:
            more = self._reached_in_this_round > 0
            self._last_tenant, self._reached_in_this_round = "", 0
            return more
        self._last_tenant, stream = pending
        self._reached_in_this_round += replan_jobs(self._store, stream, _JOBS)
        return True


def replan_jobs(store: Store, stream: str, limit: int) -> int:
    """Brings up to `limit` jobs up to date with that calendar, and returns their number."""

    def work(session: Session) -> int:
        calendar = session.calendars.read(stream)
        if calendar is None or calendar.tenant in session.fence.shut:
            return 0
        behind = session.calendars.jobs_behind(stream, calendar.version, limit)
        # Locking a job replans it.
        locked_jobs = LockedJobs.lock_available(session, behind)
        locked_jobs.save()
        reached = [job for job in behind if locked_jobs.has_locked(job)]
        session.calendars.mark_reached(calendar, reached)
        session.calendars.end_turn(stream)
        return len(reached)

    return transact(store, work)
