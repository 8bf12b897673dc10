"""Bring the runs in hand into line with their job and the time. Every transaction ends so."""

from domain.agenda import catch_up, health, new_runs, overlap
from domain.agenda.agenda import Agenda
from domain.agenda.catch_up import Present
from domain.job import lifecycle as jobs
from domain.job.job import Job
from domain.run import lifecycle as runs
from domain.run.run import CLAIMABLE, Run

_FOR_OVERLAP = 32


def line_needed(agenda: Agenda) -> int:
    """How many of the job's open runs settling must see. The sweeper sees to the rest."""
    job = agenda.job
    if job.status == "deleted":
        return 0
    if job.definition.overlap != "allow":
        return _FOR_OVERLAP
    if agenda.cursor.next_at is None and job.status != "paused":
        # Those that end in this transaction, and another to show that the job is not complete.
        return max(len(agenda.ended), 1) + 1
    return 0


def must_be_settled_first(run: Run, job: Job, present: Present) -> bool:
    """A claim holds no lock on the job, so it leaves such a run to a transaction that does."""
    return (
        (run.start_by is not None and present.now > run.start_by)
        or catch_up.is_missed(run, job, present)
        or run.job_created_at != job.created_at
        or job.status == "deleted"
        or (run.job_version != job.version and _is_out_of_date(run, job))
    )


def _is_out_of_date(run: Run, job: Job) -> bool:
    """Whether a change of the job that matters to the run has not reached it yet."""
    target = new_runs.target_of(run, job)
    if target is None or overlap.may_not_start(run, job):
        return True
    return new_runs.routed(run, job, target) is not run


def stage_wanted(agenda: Agenda, stored: dict[str, Run]) -> None:
    """`stored` has the runs that already bear the ids of wanted ones."""
    wanted, agenda.wanted = agenda.wanted, []
    for run in wanted:
        former = agenda.runs.get(run.id) or stored.get(run.id)
        agenda.record(runs.stage(run, former))
        if former and former.ended_at is not None and former.status != "withdrawn":
            agenda.last_status = former.status


def settle(agenda: Agenda, present: Present) -> None:
    for run in list(agenda.runs.values()):
        if run.status in CLAIMABLE or run.status == "stretch":
            _review(agenda, run, present)
    overlap.give_turns(agenda, present)
    if agenda.ended:
        health.take_in_endings(agenda, present.now)
    if agenda.cursor.next_at is None:
        _complete_or_reopen(agenda, present)
    if agenda.job.definition.overlap != "allow":
        overlap.confirm_the_turn(agenda)


def _review(agenda: Agenda, run: Run, present: Present) -> None:
    job = agenda.job
    target = new_runs.target_of(run, job)
    if target is None or not agenda.owns(run):
        agenda.record(runs.cancel(run, present.now))
        return
    if run.status == "stretch":
        return
    if (routed := new_runs.routed(run, job, target)) is not run:
        agenda.revise(routed)
    if catch_up.is_missed(run, job, present):
        catch_up.apply_policy(agenda, agenda.runs[run.id], present)
    run = agenda.runs[run.id]
    if run.start_by is not None and run.is_open and max(present.now, run.ready_at) > run.start_by:
        agenda.record(runs.expire(run, present.now))


def _complete_or_reopen(agenda: Agenda, present: Present) -> None:
    busy = agenda.has_more_runs or any(
        run.is_open and not run.notice and agenda.owns(run) for run in agenda.runs.values()
    )
    if agenda.job.status == "active" and not busy:
        agenda.record_job(jobs.complete(agenda.job, agenda.last_status, present.now))
    elif agenda.job.status == "completed" and busy:
        agenda.record_job(jobs.reopen(agenda.job, present.now))
