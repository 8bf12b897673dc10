"""The commands that add runs outside a job's schedule: trigger and backfill."""

import secrets

from commands import idempotency
from commands.jobs.job_writes import no_such_job
from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.transactions import transact
from domain.errors import KeyReused
from domain.ids import job_stream
from domain.job.definition import Payload
from domain.job_runs import new_runs
from domain.job_runs.locked_job import LockedJob
from domain.request_key import RequestKey
from domain.run.run import Run
from domain.times import Instant


def trigger(
    store: Store,
    tenant: str,
    job_id: str,
    key: str | None,
    payload: Payload | None = None,
    traceparent: str | None = None,
) -> Run:
    """Adds a run that is due now. With a `payload`, the run sends that and not the job's.

    A repeat with the same idempotency key returns the first run.
    """

    def work(session: Session) -> Run:
        locked_jobs, locked_job = _lock(session, tenant, job_id)
        run = new_runs.triggered(
            locked_job.job, secrets.token_hex(16), key, locked_jobs.now, payload, traceparent
        )
        if run.key_id and (earlier := session.keys.owners([run.key_id]).get(run.key_id)):
            if session.repository.own_payloads([earlier]).get(earlier) != payload:
                raise KeyReused(
                    f"this idempotency key triggered the run {earlier} with another payload;"
                    " use a new key"
                )
            return session.repository.runs([earlier])[earlier]
        if payload is not None:
            locked_jobs.attach_payload(run, payload)
        _free_the_slot(locked_jobs, locked_job)
        locked_job.to_stage.append(run)
        locked_jobs.save()
        return locked_job.runs[run.id]

    return transact(store, work)


def backfill(
    store: Store,
    tenant: str,
    job_id: str,
    start: Instant,
    end: Instant,
    dry_run: bool,
    key: RequestKey | None = None,
) -> int:
    """Adds a run for each past occurrence from `start` until before `end`. Returns how many."""

    def work(session: Session) -> int:
        locked_jobs, locked_job = _lock(session, tenant, job_id)
        if count := idempotency.changes_made(session, key):
            return count
        runs = new_runs.backfilled(
            locked_job.job, start, end, secrets.token_hex(16), locked_jobs.now
        )
        if not dry_run:
            locked_jobs.attach_key(key, [run.id for run in runs])
            locked_job.to_stage += runs
            locked_jobs.save()
            # This is last, as a revocation holds up its process's dispatches until the commit.
            locked_jobs, locked_job = _lock(session, tenant, job_id)
            _free_the_slot(locked_jobs, locked_job)
            locked_jobs.save()
        return len(runs)

    return transact(store, work)


def _lock(session: Session, tenant: str, job_id: str) -> tuple[LockedJobs, LockedJob]:
    stream = job_stream(tenant, job_id)
    locked_jobs = LockedJobs.lock(session, [stream])
    locked_job = locked_jobs.get_for_request(stream)
    if locked_job is None or locked_job.job.status == "deleted":
        raise no_such_job(job_id)
    return locked_jobs, locked_job


def _free_the_slot(locked_jobs: LockedJobs, locked_job: LockedJob) -> None:
    """Under an overlap policy, revokes a claim made ahead, so that a run due now gets the slot."""
    if locked_job.job.definition.overlap != "allow":
        locked_jobs.load_and_revoke_claims([locked_job])
