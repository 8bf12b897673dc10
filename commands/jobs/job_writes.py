"""The commands that create, replace and read jobs. A single write is a batch of one."""

import logging
import secrets
from collections.abc import Iterator, Sequence
from functools import partial

from commands import calendars, idempotency, throttles
from commands.locked_jobs import LockedJobs, unreadable_job
from commands.ports import Session, Store
from commands.requests import Internal, JobWrite, Written
from commands.runs.revocation import revoke_job_claims
from commands.tenants import ensure_tenants
from commands.transactions import transact
from domain.errors import KeyReused, NotFound, RequestError, Unavailable
from domain.ids import job_stream, key_id
from domain.job import calendar_changes, lifecycle
from domain.job.events import JobCreated, JobEvent
from domain.job.job import Job
from domain.job_runs.locked_job import LockedJob
from domain.named_calendar import NamedCalendar
from domain.times import Duration, Instant

log = logging.getLogger(__name__)

_NO_BYTE_LIMIT = 1 << 40
_MAX_WRITES = 250
_MAX_PAYLOAD_BYTES = 1 << 20


def write_jobs(
    store: Store, writes: Sequence[JobWrite], retention: Duration
) -> list[Written | RequestError]:
    """Creates or replaces jobs in order, and returns the job or the error for each write.

    `retention` is how long ended runs stay in the event store. It raises only if no write has been
    stored, so a caller never has a reason to repeat one that was.
    """
    results: list[Written | RequestError] = []
    # Once a tenant is found to be moving, its later writes are rejected too, to keep their order.
    moved: dict[str, RequestError] = {}
    batches = list(_without_repeats(writes))[::-1]
    while batches:
        batch = batches.pop()
        try:
            done = transact(store, partial(_admit, writes=batch, retention=retention, moved=moved))
        except Unavailable as outage:
            if not results:
                raise
            return results + [outage] * (len(writes) - len(results))
        except Exception:
            # The transaction was rolled back. Halving the batch finds the write that is at fault.
            if half := len(batch) // 2:
                batches += [batch[half:], batch[:half]]
            else:
                extra = {"tenant": batch[0].tenant, "job": batch[0].job_id}
                log.exception("a job could not be written", extra=extra)
                results.append(Internal())
        else:
            results += _revoke_claims(store, *done)
    return results


def _revoke_claims(
    store: Store, results: list[Written | RequestError], partly_locked: list[Job]
) -> list[Written | RequestError]:
    """Revokes the claims made under the jobs' former versions, and returns the final results.

    A write is acknowledged only once no such claim can be sent. If the store is unavailable for
    this step, the writes concerned get that error.
    """
    try:
        revoke_job_claims(store, partly_locked)
    except Unavailable as outage:
        unsure = {job.stream for job in partly_locked}
        return [outage if isinstance(r, Written) and r.job.stream in unsure else r for r in results]
    return results


def get_job(store: Store, tenant: str, job_id: str) -> Written:
    with store.session() as session:
        return read_job(session, tenant, job_id, session.present().now)


def read_job(session: Session, tenant: str, job_id: str, now: Instant) -> Written:
    """Returns a job with its payload. Raises NotFound, or Unavailable if it cannot be decoded."""
    stream = job_stream(tenant, job_id)
    job, payload = session.jobs.read_with_payloads([stream], _NO_BYTE_LIMIT).get(
        stream, (None, None)
    )
    if job is None and session.jobs.existing([stream]):
        raise unreadable_job()
    if job is None or payload is None or job.status == "deleted":
        raise no_such_job(job_id)
    return Written(job, payload, False, calendar_changes.latest_state(job).next_run_at(now))


def no_such_job(job_id: str) -> NotFound:
    return NotFound(f"there is no job {job_id}")


def portions(writes: Sequence[JobWrite]) -> Iterator[list[JobWrite]]:
    """Cuts one request's writes into parts that each take one short transaction."""
    for batch in _without_repeats(writes):
        portion: list[JobWrite] = []
        size = 0
        for write in batch:
            if len(portion) == _MAX_WRITES or size >= _MAX_PAYLOAD_BYTES:
                yield portion
                portion, size = [], 0
            portion.append(write)
            size += len(write.payload)
        yield portion


def subjects_of(write: JobWrite) -> set[tuple[str, str, str | bytes]]:
    """The job and the keys that it names. Writes that share one cannot share a transaction."""
    names = (
        ("id", write.job_id),
        ("key", write.idempotency_key),
        ("request", write.request_key.id if write.request_key else None),
    )
    return {(write.tenant, kind, name) for kind, name in names if name is not None}


def _without_repeats(writes: Sequence[JobWrite]) -> Iterator[list[JobWrite]]:
    """A write must see an earlier one of the same job or key, so it starts a new transaction."""
    batch: list[JobWrite] = []
    seen: set[tuple[str, str, str | bytes]] = set()
    for write in writes:
        subjects = subjects_of(write)
        if seen & subjects:
            yield batch
            batch, seen = [], set()
        batch.append(write)
        seen |= subjects
    if batch:
        yield batch


def _admit(
    session: Session, writes: list[JobWrite], retention: Duration, moved: dict[str, RequestError]
) -> tuple[list[Written | RequestError], list[Job]]:
    """Does the writes of tenants that are in this cell. The others get the fence's error."""
    moved |= session.fence.elsewhere({write.tenant for write in writes})
    results, partly_locked = _write(
        session, [w for w in writes if w.tenant not in moved], retention
    )
    written = iter(results)
    return [moved.get(write.tenant) or next(written) for write in writes], partly_locked


def _write(
    session: Session, writes: list[JobWrite], retention: Duration
) -> tuple[list[Written | RequestError], list[Job]]:
    """Returns each write's result, and the changed jobs of which not every open run was locked."""
    ensure_tenants(session, {write.tenant for write in writes if not write.dry_run})
    named = [job_stream(write.tenant, write.job_id) for write in writes if write.job_id]
    locked_jobs = LockedJobs.lock(session, named)
    named_throttles = throttles.lock_named(session, writes)
    named_calendars = calendars.lock_named(session, writes)
    owners = _key_owners(session, writes)
    uses = session.keys.uses([write.request_key for write in writes if write.request_key])
    now = locked_jobs.now
    results: list[Written | RequestError] = []
    changes: list[tuple[LockedJob, JobEvent]] = []
    for write in writes:
        try:
            if write.job_id and idempotency.changes_in(write.request_key, uses):
                results.append(as_it_is_now(session, write.tenant, write.job_id, now))
                continue
            owner = owners.get((write.tenant, write.idempotency_key))
            if owner and _is_a_repeat(write, owner):
                results.append(read_job(session, owner.tenant, owner.id, now))
                continue
            throttles.require_named(write, named_throttles)
            calendar = calendars.named_by(write, named_calendars)
            job_id = write.job_id or secrets.token_hex(12)
            locked_job = locked_jobs.get_for_request(job_stream(write.tenant, job_id))
            job, event = _decide(write, job_id, locked_job, calendar, now, retention)
        except RequestError as error:
            results.append(error)
            continue
        created = isinstance(event, JobCreated)
        results.append(Written(job, write.payload, created, job.next_run_at(now)))
        if event and not write.dry_run:
            locked_jobs.attach_key(write.request_key, [job.stream])
            changes.append((locked_job or locked_jobs.add(job), event))
    locked_jobs.change(changes)
    locked_jobs.save()
    return results, locked_jobs.partly_locked


def as_it_is_now(session: Session, tenant: str, job_id: str, now: Instant) -> Written:
    """Returns the result of a repeated request: the job in its current state."""
    try:
        return read_job(session, tenant, job_id, now)
    except NotFound:
        raise _was_deleted(job_id) from None


def _was_deleted(job_id: str) -> KeyReused:
    return KeyReused(f"this idempotency key's job, {job_id}, was deleted; use a new key")


def _decide(
    write: JobWrite,
    job_id: str,
    locked_job: LockedJob | None,
    calendar: NamedCalendar | None,
    now: Instant,
    retention: Duration,
) -> tuple[Job, JobEvent | None]:
    """Returns the job after the write, and the event, which is None if nothing changes."""
    draft = lifecycle.Draft(
        write.definition, write.payload, write.idempotency_key, calendar, write.traceparent
    )
    former = locked_job.job if locked_job else None
    live = former if former and former.status != "deleted" else None
    write.precondition.check(locked_job.stored if locked_job and live else None)
    event: JobEvent | None
    if live:
        if not (event := lifecycle.redefine(live, draft, now, retention)):
            return live, None
    else:
        event = lifecycle.create(
            write.tenant,
            job_id,
            draft,
            paused=write.paused,
            deleted=former,
            now=now,
            retention=retention,
        )
    event = lifecycle.requested_by(event, write.by)
    return event.job, event


def _key_owners(session: Session, writes: list[JobWrite]) -> dict[tuple[str, str | None], Job]:
    """Returns the job to which each of the writes' idempotency keys belongs, by tenant and key."""
    keys = {
        key_id(write.tenant, write.idempotency_key): (write.tenant, write.idempotency_key)
        for write in writes
        if write.idempotency_key is not None
    }
    streams = session.keys.owners(keys)
    jobs = session.jobs.read(streams.values())
    return {keys[key]: jobs[stream] for key, stream in streams.items() if stream in jobs}


def _is_a_repeat(write: JobWrite, owner: Job) -> bool:
    """Whether the write repeats the request that created `owner`, the job that has its key.

    A write that names that job's id is an ordinary replacement. Any other use of the key raises
    KeyReused.
    """
    if owner.status == "deleted":
        raise _was_deleted(owner.id)
    if owner.idempotency_key != write.idempotency_key:
        raise KeyReused(
            f"this idempotency key's job, {owner.id}, was deleted or given another key;"
            " use a new key"
        )
    if write.job_id == owner.id:
        return False
    draft = lifecycle.Draft(write.definition, write.payload, write.idempotency_key)
    if write.job_id is not None or draft.fingerprint != owner.fingerprint:
        raise KeyReused(f"this idempotency key made the job {owner.id} from another request")
    return True
