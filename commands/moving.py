"""What a tenant's runs need when it changes cells, since leases and outages stay behind."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from commands.agendas import Agendas
from commands.ports import Session
from domain.agenda import planning, settling, stretches
from domain.agenda.catch_up import Present, is_missed, may_have_missed
from domain.run.events import RunRevised
from domain.run.run import Run, streams_of

# Lease ids begin at 1. What a worker has in hand needs no node's lease.
_NO_LEASE = 0


def settle_outages(session: Session, runs: Sequence[Run], there: Present) -> None:
    """Apply this cell's outages to waiting runs, and spare them those of the cell they go to.

    So too for the occurrences of their jobs that have no runs yet.
    """
    agendas = Agendas.lock(session, streams_of(runs))
    for id, agenda in agendas.lock_runs(runs).items():
        run, job = agenda.runs[id], agenda.job
        if (
            not run.stretch
            and is_missed(run, job, there)
            and not is_missed(run, job, agendas.present)
        ):
            agenda.revise(replace(run, missable=False))
    for agenda in agendas:
        job, at = agenda.job, agenda.cursor.next_at
        cells = (agendas.present, there)
        if at and any(may_have_missed(job, at + job.jitter_offset, cell) for cell in cells):
            planning.set_aside(agenda, agendas.now)
            settling.stage_wanted(agenda, {})
        for run in stretches.in_hand(agenda):
            stretches.apply_outages(agenda, run, agendas.present)
    agendas.save()


def node_lease(run: Run) -> int | None:
    """The lease of the node that is sending the run's attempt, if one is."""
    return run.claim.lease if run.claim and run.claim.worker_lease is None else None


def adopt_attempts(session: Session, runs: Sequence[Run], leases: Mapping[int, int]) -> None:
    """`leases` gives, for each node's lease in the former cell, the one that stands for it here."""
    events = []
    for run in runs:
        if run.claim and run.claim.lease:
            lease = leases[run.claim.lease] if node_lease(run) else _NO_LEASE
            claim = replace(run.claim, lease=lease)
            events.append(RunRevised(replace(run, version=run.version + 1, claim=claim)))
    session.append_all(events)
