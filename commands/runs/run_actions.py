"""The commands that cancel and retry runs, singly or by filter."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from commands import idempotency
from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.requests import RunFilter
from commands.runs import unstaged
from commands.transactions import chunks, transact
from domain.errors import NotFound, WrongState
from domain.ids import FIRST_ID, is_run_id
from domain.job_runs.locked_job import LockedJob
from domain.request_key import RequestKey
from domain.run import lifecycle
from domain.run.events import RunEvent
from domain.run.run import PUBLIC_STATUSES, Run, streams_of
from domain.times import Instant

Decision = Callable[[LockedJob, Run, Instant], RunEvent | None]

_PAGE = 2000
_CHUNK = 500


def cancel_run(store: Store, tenant: str, run_id: str, key: RequestKey | None = None) -> Run:
    """Cancels a run, or asks its running attempt to stop. Raises WrongState if it has ended."""
    return _act_on_one(store, tenant, run_id, _cancel, key)


def retry_run(store: Store, tenant: str, run_id: str, key: RequestKey | None = None) -> Run:
    """Reopens a failed or cancelled run. Raises WrongState if it cannot be retried."""
    return _act_on_one(store, tenant, run_id, _retry, key)


def cancel_runs(
    store: Store, filter: RunFilter, dry_run: bool, key: RequestKey | None = None
) -> int:
    """Cancels the due, open runs that match, and due occurrences without runs. Returns how many."""
    return _act_on_many(store, filter, _cancel, dry_run, key, failed=False)


def retry_runs(
    store: Store, filter: RunFilter, dry_run: bool, key: RequestKey | None = None
) -> int:
    """Reopens the failed runs that match. Returns how many."""
    return _act_on_many(store, filter, _retry, dry_run, key, failed=True)


def find_run(session: Session, tenant: str, run_id: str) -> Run:
    """Returns one of the tenant's runs, open or ended. Raises NotFound if the store has none."""
    found = session.repository.load(run_id) if is_run_id(run_id) else None
    if not isinstance(found, Run) or found.tenant != tenant or found.status not in PUBLIC_STATUSES:
        raise NotFound(f"there is no run {run_id}, or it ended too long ago")
    return found


def _cancel(locked_job: LockedJob, run: Run, now: Instant) -> RunEvent | None:
    return lifecycle.cancel(run, now)


def _retry(locked_job: LockedJob, run: Run, now: Instant) -> RunEvent | None:
    definition = locked_job.definition_for(run)
    if definition is None:
        raise _job_is_deleted(run)
    return lifecycle.retry(run, definition, now)


def _job_is_deleted(run: Run) -> WrongState:
    return WrongState(f"the run has ended, and its job, {run.job_id}, was deleted")


def _act_on_one(
    store: Store, tenant: str, run_id: str, decide: Decision, key: RequestKey | None
) -> Run:
    with store.session() as session:
        found = find_run(session, tenant, run_id)
    (outcome,) = transact(store, partial(_act, runs=[found], decide=decide, key=key))
    if isinstance(outcome, WrongState):
        raise outcome
    return outcome


def _act_on_many(
    store: Store,
    filter: RunFilter,
    decide: Decision,
    dry_run: bool,
    key: RequestKey | None,
    *,
    failed: bool,
) -> int:
    """Applies `decide` to the open runs that match or, with `failed`, to the dead letters.

    Returns how many runs were changed, including by earlier tries with this key.
    """
    count = idempotency.changes_so_far(store, key)
    if not failed:
        # Occurrences without runs go first, or they would get runs as earlier ones are cancelled.
        count += unstaged.cancel(store, filter, dry_run, key)
    for runs in _matches(store, filter, decide, failed=failed):
        if dry_run:
            count += len(runs)
            continue
        for chunk in chunks(runs, _CHUNK):
            outcomes = transact(store, partial(_act, runs=chunk, decide=decide, key=key))
            count += sum(isinstance(outcome, Run) for outcome in outcomes)
    return idempotency.changes_so_far(store, key) if key and not dry_run else count


def _would_change(decide: Decision, locked_job: LockedJob, run: Run, now: Instant) -> bool:
    try:
        # Users do not see a run that is not yet due, so no filter selects it.
        return run.due_at <= now and decide(locked_job, run, now) is not None
    except WrongState:
        return False


def _matches(
    store: Store, filter: RunFilter, decide: Decision, *, failed: bool
) -> Iterator[list[Run]]:
    """Yields pages of the failed or the open runs that match, and that `decide` would change."""
    after = FIRST_ID
    while True:
        with store.session() as session:
            read = session.runs.dead_letter_page if failed else session.runs.open_page
            page = read(filter.tenant, after, _PAGE)
            runs = [run for run in page if filter.matches(run) and not run.stretch]
            expired = session.archive.without_own_payloads(runs)
            runs = [run for run in runs if run.id not in expired]
            jobs = session.jobs.read(streams_of(runs))
            now = session.present().now
        if not page:
            return
        after = page[-1].id
        locked_jobs = {
            stream: LockedJob(job) for stream, job in jobs.items() if filter.matches_job(job)
        }
        yield [
            run
            for run in runs
            if (locked_job := locked_jobs.get(run.job_stream))
            and _would_change(decide, locked_job, run, now)
        ]


def _act(
    session: Session, runs: Sequence[Run], decide: Decision, key: RequestKey | None
) -> list[Run | WrongState]:
    """Applies `decide` to each run. Returns the new state or the error of each."""
    locked_jobs = LockedJobs.lock(session, streams_of(runs))
    ids = [run.id for run in runs]
    owners = locked_jobs.lock_runs(runs)
    # Undispatched claims are revoked first, so that their runs count as waiting and not as running.
    locked_jobs.revoke_undispatched(locked_jobs)
    owners |= locked_jobs.load(
        session.repository.runs([id for id in ids if id not in owners]).values()
    )
    done = idempotency.already_changed(session, key, ids)
    expired = session.archive.without_own_payloads(runs) if decide is _retry else ()
    errors = {}
    for run in runs:
        try:
            if run.id not in owners:
                raise _job_is_deleted(run)
            if run.id in expired:
                raise WrongState(
                    "the payload of the run's trigger is no longer kept; trigger a new run"
                )
            locked_job = owners[run.id]
            if run.id not in done and (
                event := decide(locked_job, locked_job.runs[run.id], locked_jobs.now)
            ):
                locked_jobs.attach_key(key, [run.id])
                locked_job.record(event)
        except WrongState as error:
            errors[run.id] = error
    locked_jobs.save()
    return [errors.get(id) or owners[id].runs[id] for id in ids]
