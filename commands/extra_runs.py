"""Runs that someone asks for: a trigger, a backfill."""

import secrets

from commands import repeats
from commands.agendas import Agendas
from commands.job_writes import no_such_job
from commands.ports import Session, Store
from commands.transactions import transact
from domain.agenda import new_runs
from domain.agenda.agenda import Agenda
from domain.ids import job_stream
from domain.request_key import RequestKey
from domain.run.run import Run
from domain.times import Instant


def trigger(store: Store, tenant: str, job_id: str, key: str | None) -> Run:
    def work(session: Session) -> Run:
        agendas, agenda = _lock(session, tenant, job_id)
        run = new_runs.triggered(agenda.job, secrets.token_hex(16), key, agendas.now)
        if run.key_id and (earlier := session.keys.owners([run.key_id]).get(run.key_id)):
            return session.runs.latest([earlier])[earlier]
        _free_the_turn(agendas, agenda)
        agenda.wanted.append(run)
        agendas.save()
        return agenda.runs[run.id]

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
    def work(session: Session) -> int:
        agendas, agenda = _lock(session, tenant, job_id)
        if count := repeats.changes_made(session, key):
            return count
        runs = new_runs.backfilled(agenda.job, start, end, secrets.token_hex(16), agendas.now)
        if not dry_run:
            agendas.changed_under(key, [run.id for run in runs])
            agenda.wanted += runs
            agendas.save()
            # Last, since taking a claim back holds up its process's dispatches until the commit.
            agendas, agenda = _lock(session, tenant, job_id)
            _free_the_turn(agendas, agenda)
            agendas.save()
        return len(runs)

    return transact(store, work)


def _lock(session: Session, tenant: str, job_id: str) -> tuple[Agendas, Agenda]:
    stream = job_stream(tenant, job_id)
    agendas = Agendas.lock(session, [stream])
    agenda = agendas.to_change(stream)
    if agenda is None or agenda.job.status == "deleted":
        raise no_such_job(job_id)
    return agendas, agenda


def _free_the_turn(agendas: Agendas, agenda: Agenda) -> None:
    """A run that is claimed ahead must give up the turn to one that is due now."""
    if agenda.job.definition.overlap != "allow":
        agendas.take_back_claims([agenda])
