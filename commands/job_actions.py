"""Pausing, resuming and deleting jobs, one by one or by filter."""

from collections.abc import Iterator, Sequence
from functools import partial

from commands.agendas import Agendas
from commands.job_writes import no_such_job, read_job
from commands.ports import Session, Store
from commands.requests import JobAction, JobFilter, Precondition, Written
from commands.transactions import chunks, transact
from domain.ids import FIRST_ID, job_stream
from domain.job import lifecycle
from domain.job.events import JobEvent
from domain.job.job import Job
from domain.times import Instant

_PAGE = 2000
_CHUNK = 250


def change_job(
    store: Store,
    tenant: str,
    job_id: str,
    action: JobAction,
    precondition: Precondition,
    dry_run: bool,
) -> Written | None:
    """None after a delete."""

    def work(session: Session) -> Written | None:
        stream = job_stream(tenant, job_id)
        agendas = Agendas.lock(session, [stream])
        agenda = agendas.to_change(stream)
        if agenda is None or agenda.job.status == "deleted":
            if action != "delete":
                raise no_such_job(job_id)
            precondition.check(None)
            return None
        precondition.check(agenda.job)
        event = _decide(agenda.job, action, agendas.now)
        if event and not dry_run:
            agendas.change([(agenda, event)])
            agendas.save()
        if action == "delete":
            return None
        job = event.job if event and dry_run else agenda.job
        payload = read_job(session, tenant, job_id, agendas.now).payload
        return Written(job, payload, False, job.next_run_at(agendas.now))

    return transact(store, work)


def change_jobs(store: Store, filter: JobFilter, action: JobAction, dry_run: bool) -> int:
    """Gives the number of jobs changed. If it is cut short, doing it again finishes it."""
    count = 0
    for page in _pages(store, filter):
        streams = [job.stream for job in page if filter.matches(job) and _decide(job, action, 0)]
        if dry_run:
            count += len(streams)
            continue
        for chunk in chunks(streams, _CHUNK):
            count += transact(store, partial(_change, streams=chunk, filter=filter, action=action))
    return count


def _pages(store: Store, filter: JobFilter) -> Iterator[list[Job]]:
    if filter.tenant is not None and filter.ids is not None:
        with store.session() as session:
            jobs = session.jobs.read([job_stream(filter.tenant, id) for id in filter.ids])
        yield list(jobs.values())
        return
    after = FIRST_ID
    while True:
        with store.session() as session:
            page = session.jobs.page(filter.tenant, after, _PAGE)
        if not page:
            return
        yield page
        after = page[-1].stream


def _change(session: Session, streams: Sequence[str], filter: JobFilter, action: JobAction) -> int:
    agendas = Agendas.lock(session, streams)
    changes = [
        (agenda, event)
        for agenda in agendas
        if filter.matches(agenda.job) and (event := _decide(agenda.job, action, agendas.now))
    ]
    agendas.change(changes)
    agendas.save()
    return len(changes)


def _decide(job: Job, action: JobAction, now: Instant) -> JobEvent | None:
    if action == "pause":
        return lifecycle.pause(job, "requested", now)
    return lifecycle.resume(job, now) if action == "resume" else lifecycle.delete(job, now)
