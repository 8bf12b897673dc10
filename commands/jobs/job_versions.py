"""The commands that read an earlier version of a job, and that make it the next one."""

from commands import idempotency
from commands.jobs import job_writes
from commands.ports import Store
from commands.requests import JobWrite, Restore, Written
from domain.errors import NotFound, RequestError
from domain.ids import job_stream
from domain.times import Duration


def get_version(store: Store, tenant: str, job_id: str, version: int) -> Written:
    """Returns a job as it was at that version, even if it has been deleted since."""
    stream = job_stream(tenant, job_id)
    with store.session() as session:
        if found := session.repository.job_version(stream, version):
            job, payload = found
            job = session.calendars.attach_to([job]).get(stream, job)
            return Written(job, payload, False, job.next_run_at(job.updated_at))
        latest = session.repository.version(stream)
        if not latest:
            raise job_writes.no_such_job(job_id)
        if version > latest:
            raise NotFound(f"the job {job_id} has no version {version}; its latest is {latest}")
        raise NotFound(f"version {version} of the job {job_id} is no longer kept")


def restore(store: Store, tenant: str, request: Restore, retention: Duration) -> Written:
    """Writes a version's definition and payload as a PUT would. A deleted job comes back paused.

    `retention` is how long ended runs stay in the event store.
    """
    # A repeat must succeed even if the version has expired since the first try.
    if idempotency.changes_so_far(store, request.request_key):
        with store.session() as session:
            return job_writes.as_it_is_now(session, tenant, request.job_id, session.present().now)
    former = get_version(store, tenant, request.job_id, request.version)
    write = JobWrite(
        tenant,
        request.job_id,
        former.job.definition,
        former.payload,
        paused=True,
        dry_run=request.dry_run,
        precondition=request.precondition,
        request_key=request.request_key,
        by=request.by,
    )
    [result] = job_writes.write_jobs(store, [write], retention)
    if isinstance(result, RequestError):
        raise result
    return result
