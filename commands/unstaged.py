"""Occurrences that are due and have no run yet: those behind a job's cursor, and in stretches."""

from collections.abc import Sequence
from functools import partial

from commands.agendas import Agendas
from commands.ports import Session, Store
from commands.requests import RunFilter
from commands.transactions import chunks, transact
from domain.agenda import planning, settling, stretches
from domain.agenda.agenda import Agenda
from domain.agenda.catch_up import Present
from domain.ids import job_stream
from domain.request_key import RequestKey
from domain.run import lifecycle
from domain.run.run import Run
from domain.times import Instant

_JOBS = 250


def count_claimable(store: Store) -> tuple[int, Instant | None]:
    """How many wait for nothing but a holder, and when the oldest fell due."""
    count, times = 0, []
    for page in _pages(store, None):
        with store.session() as session:
            agendas, _ = _read(session, page)
        for agenda in agendas:
            if agenda.job.status == "active" and agenda.job.definition.overlap == "allow":
                runs = stretches.in_hand(agenda)
                count += sum(map(stretches.length, runs))
                times += [run.due_at for run in runs]
    return count, min(times, default=None)


def cancel(store: Store, filter: RunFilter, dry_run: bool, key: RequestKey | None) -> int:
    """Gives the number of occurrences that match."""
    if filter.trigger not in (None, "schedule", "catch_up"):
        return 0
    count = 0
    for page in _pages(store, filter.tenant, filter.job_id):
        if dry_run:
            with store.session() as session:
                agendas, present = _read(session, page)
            count += sum(
                stretches.length(r) for a in agendas for r in _matching(a, filter, present)
            )
        else:
            count += transact(store, partial(_cancel, page=page, filter=filter, key=key))
    return count


# Some jobs' streams, each with the ids of the job's stretches.
_Page = Sequence[tuple[str, list[str]]]


def _pages(store: Store, tenant: str | None, job_id: str | None = None) -> list[_Page]:
    with store.session() as session:
        jobs: dict[str, list[str]] = {stream: [] for stream in session.jobs.behind(tenant)}
        jobs |= session.runs.stretch_ids(tenant)
    if tenant is not None and job_id is not None:
        wanted = job_stream(tenant, job_id)
        jobs = {wanted: jobs[wanted]} if wanted in jobs else {}
    return list(chunks(list(jobs.items()), _JOBS))


def _read(session: Session, page: _Page) -> tuple[list[Agenda], Present]:
    """Unlocked agendas that are never saved, with all that is unstaged in stretches."""
    cursors = session.jobs.cursors([stream for stream, _ in page])
    agendas = {s: Agenda(job, cursors[s]) for s, job in session.jobs.read(cursors).items()}
    for run in session.runs.read([id for _, ids in page for id in ids]):
        if agenda := agendas.get(run.job_stream):
            agenda.runs[run.id] = run
    present = session.present()
    for agenda in agendas.values():
        _set_aside(agenda, present.now)
    return list(agendas.values()), present


def _cancel(session: Session, page: _Page, filter: RunFilter, key: RequestKey | None) -> int:
    agendas = Agendas.lock(session, [stream for stream, _ in page])
    locked = [id for stream, ids in page if agendas.has_locked(stream) for id in ids]
    agendas.take(session.runs.lock(locked))
    count = 0
    for agenda in agendas:
        if _is_of(agenda, filter):
            _set_aside(agenda, agendas.now)
        for run in _matching(agenda, filter, agendas.present):
            count += stretches.length(run)
            agendas.changed_under(key, [run.id])
            agenda.record(lifecycle.cancel(run, agendas.now))
    agendas.save()
    return count


def _set_aside(agenda: Agenda, now: Instant) -> None:
    planning.set_aside(agenda, now)
    settling.stage_wanted(agenda, {})


def _is_of(agenda: Agenda, filter: RunFilter) -> bool:
    return filter.job_id in (None, agenda.job.id) and filter.matches_job(agenda.job)


def _matching(agenda: Agenda, filter: RunFilter, present: Present) -> list[Run]:
    """Cuts the stretches in hand where the filter does, and gives the parts that match."""
    job, found = agenda.job, []
    for run in stretches.in_hand(agenda) if _is_of(agenda, filter) else ():
        bounds = [bound for bound in (filter.start, filter.end) if bound is not None]
        if filter.trigger:
            bounds += stretches.outage_bounds(run, job, present)
        for part in stretches.split(agenda, run, bounds):
            trigger = "catch_up" if stretches.is_catch_up(part, job, present) else "schedule"
            if filter.trigger in (None, trigger) and filter.covers(part.scheduled_at):
                found.append(part)
    return found
