"""The commands that record the reports and heartbeats of the owners of attempts."""

import random
from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from commands.locked_jobs import LockedJobs
from commands.ports import Session, Store
from commands.requests import HeartbeatState, Receipt
from commands.transactions import chunks, transact
from domain.events import Event
from domain.job.target import HttpTarget
from domain.job_runs import new_runs
from domain.job_runs.locked_job import LockedJob
from domain.run import attempting
from domain.run.attempt import Result
from domain.run.echoes import without_echoes
from domain.run.events import AttemptEnded, RunEvent
from domain.run.run import Run, streams_of
from domain.run.token import AttemptToken
from domain.times import Duration, Instant

_HISTORIES_PER_QUERY = 50


class Ended(Struct, frozen=True, gc=False):
    """A report that an attempt has ended, with its result."""

    token: AttemptToken
    result: Result
    # The tenant to which the sender is limited. With None, the run may be any tenant's.
    tenant: str | None = None
    started_at: Instant | None = None
    ended_at: Instant | None = None


class Accepted(Struct, frozen=True, gc=False):
    """A report that a target with `await_report` took an attempt, and will report its end."""

    token: AttemptToken
    result: Result
    started_at: Instant


class Unsent(Struct, frozen=True, gc=False):
    """A report that a process relinquishes a claim without having sent it."""

    token: AttemptToken
    # The run is not ready again for this long, so a sender with no capacity does not spin on it.
    delay: Duration = 0


AttemptReport = Ended | Accepted | Unsent


def record(store: Store, reports: Sequence[AttemptReport]) -> list[bool]:
    """Stores reports. Returns whether each changed its run: a repeated or stale one does not."""
    return transact(store, partial(_record, reports=reports))


def receive_late(store: Store, reports: Sequence[Ended]) -> list[Receipt]:
    """Handles reports that `record` did not apply, and returns the receipts for their senders.

    A repeat of a stored report is "recorded". Otherwise the attempt ended without this report,
    which is "stale" and changes no outcome. A worker's output is still kept. That of another target
    is not, since it may echo the secrets of a request.
    """
    receipts = []
    for chunk in chunks(reports, _HISTORIES_PER_QUERY):
        with store.session() as session:
            histories = session.repository.histories({report.token.run_id for report in chunk})
        receipts += [_receive_late(store, each, histories[each.token.run_id]) for each in chunk]
    return receipts


def _receive_late(store: Store, report: Ended, history: Sequence[Event]) -> Receipt:
    own = [
        event
        for event in history
        if isinstance(event, RunEvent) and _is_authorised(report.token, report.tenant, event.run)
    ]
    if any(type(event) is AttemptEnded for event in own):
        return "recorded"
    if own and own[0].run.target_type == "queue" and (output := report.result.output):
        transact(store, partial(_add_late_output, claimed=own[0].run, output=output))
    return "stale"


def _add_late_output(session: Session, claimed: Run, output: str) -> None:
    assert claimed.attempt
    session.jobs.lock([claimed.job_stream])
    session.runs.lock([claimed.id])
    run = session.repository.runs([claimed.id]).get(claimed.id)
    if run and (event := attempting.add_late_output(run, claimed.attempt.number, output)):
        session.append_all([event])


def heartbeat(
    store: Store, beats: Sequence[tuple[str | None, AttemptToken]]
) -> list[HeartbeatState]:
    """Extends the claims of workers' attempts, and returns the state of each attempt.

    Each beat is the tenant to which the caller is limited, or None, and an attempt token.
    """

    def work(session: Session) -> list[HeartbeatState]:
        ids = {token.run_id for _, token in beats}
        session.jobs.lock(streams_of(session.runs.read(ids)))
        runs = {run.id: run for run in session.runs.lock(ids)}
        now = session.present().now
        states: list[HeartbeatState] = []
        expiries = {}
        for tenant, token in beats:
            run = runs.get(token.run_id)
            if (
                run
                and run.claim
                and now < run.claim.deadline
                and _is_authorised(token, tenant, run)
            ):
                states.append("cancel_requested" if run.cancel_requested else "running")
                if until := attempting.renewed_until(run, now):
                    expiries[run.id] = until
            else:
                states.append("stale")
        session.runs.renew(expiries)
        return states

    return transact(store, work)


def end_attempt(
    locked_job: LockedJob, run: Run, result: Result, started_at: Instant | None, ended_at: Instant
) -> None:
    """Ends the run's attempt with that result, and draws the jitter for its retry delay."""
    locked_job.record(
        attempting.end(
            run,
            result,
            locked_job.definition_for(run),
            started_at=started_at,
            ended_at=ended_at,
            jitter=random.random(),
        )
    )


def _record(session: Session, reports: Sequence[AttemptReport]) -> list[bool]:
    read = {run.id: run for run in session.runs.read({report.token.run_id for report in reports})}
    locked_jobs = LockedJobs.lock(session, streams_of(read.values()))
    # A claim whose reply was lost may not have committed yet. Locking its runs waits for it.
    unsent = session.runs.lock(
        [report.token.run_id for report in reports if type(report) is Unsent]
    )
    runs = read | {run.id: run for run in unsent}
    # Locking a job may have replanned it, and so changed some of its runs.
    runs |= {id: run for locked_job in locked_jobs for id, run in locked_job.runs.items()}
    changed = []
    for report in reports:
        run = runs.get(report.token.run_id)
        locked_job = locked_jobs.get(run.job_stream) if run and _applies(report, run) else None
        if run and locked_job:
            # If the run changed before its job was locked, the append conflicts and is retried.
            _apply(locked_job, run, report, locked_jobs.now)
            runs[run.id] = locked_job.runs[run.id]
        changed.append(locked_job is not None)
    locked_jobs.save()
    return changed


def _applies(report: AttemptReport, run: Run) -> bool:
    """Whether the report is about the run's current claim, and may change it."""
    if type(report) is Ended:
        return run.claim is not None and _is_authorised(report.token, report.tenant, run)
    return run.claim is not None and run.claim.lease is not None and report.token.is_for(run)


def _apply(locked_job: LockedJob, run: Run, report: AttemptReport, now: Instant) -> None:
    if isinstance(report, Ended):
        started_at = report.started_at or report.token.handed_at
        result, target = report.result, new_runs.target_of(run, locked_job.job)
        if isinstance(target, HttpTarget) and target.await_report and not result.http_status:
            # The sender masks secrets in a target's response, but a later report bypasses it.
            result = without_echoes(result, target)
        end_attempt(locked_job, run, result, started_at, min(report.ended_at or now, now))
    elif isinstance(report, Accepted):
        locked_job.record(attempting.accept(run, report.result, report.started_at))
    else:
        locked_job.record(attempting.revoke(run, now, now + report.delay if report.delay else 0))


def _is_authorised(token: AttemptToken, tenant: str | None, run: Run) -> bool:
    """Whether the attempt token is the run's, and its sender may act for the run's tenant."""
    return tenant in (None, run.tenant) and token.is_for(run)
