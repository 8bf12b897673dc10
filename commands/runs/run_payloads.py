"""Reads the payload that a run had. Only the write side has it."""

from commands.ports import Session, Store
from commands.requests import RunPayload
from commands.runs.run_actions import find_run
from domain.errors import NotFound, Unavailable
from domain.run.events import AttemptClaimed
from domain.run.run import Run


def get_run_payload(store: Store, tenant: str, run_id: str) -> RunPayload:
    """Returns the payload of the run's latest attempt, or with none the payload that it would have.

    Raises NotFound once the run, or that version of its job, is no longer stored.
    """
    with store.session() as session:
        run = find_run(session, tenant, run_id)
        if run.notice:
            return RunPayload(run.notice, "notice", None)
        if run.payload_size is not None:
            if payload := session.repository.own_payloads([run.id]).get(run.id):
                return RunPayload(payload, "trigger", None)
            if session.archive.without_own_payloads([run]):
                raise NotFound("the payload of the run's trigger is no longer kept")
            raise Unavailable("the run's stored payload cannot be read")
        version = _job_version(session, run)
        found = session.repository.job_version(run.job_stream, version)
    # The versions of a job that was pruned begin again at 1 if its id is used again.
    if found is None or found[0].created_at != run.job_created_at:
        raise NotFound(f"version {version} of the run's job, {run.job_id}, is no longer kept")
    return RunPayload(found[1], "job", version)


def _job_version(session: Session, run: Run) -> int:
    """Returns the version of its job from which the run takes, or took, its payload."""
    if run.attempt:
        # The run's own `job_version` may have moved on since, with an edit or a revoked claim.
        for event in reversed(session.repository.history(run.id)):
            if type(event) is AttemptClaimed:
                assert event.run.attempt
                if event.run.attempt.number == run.attempt.number:
                    return event.run.job_version
    elif run.is_open:
        job = session.jobs.read([run.job_stream]).get(run.job_stream)
        if job and job.created_at == run.job_created_at:
            return job.version
    return run.job_version
