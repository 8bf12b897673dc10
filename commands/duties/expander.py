"""The expander turns stretches of overdue occurrences into runs, a little at a time."""

from operator import attrgetter

from commands.agendas import Agendas
from commands.fairness import take_fairly
from commands.ports import STRETCH_LANE, Session, Share, Store
from commands.transactions import transact
from domain.agenda import catch_up
from domain.agenda.agenda import Agenda

_STRETCHES = 100
_RUNS = 2000


def expand(store: Store) -> bool:
    """One pass. True if more is waiting."""
    with store.session() as session:
        _, (soonest,) = session.heads.soonest([(STRETCH_LANE, None)], 0, ())
    return soonest.due is not None and transact(store, _expand)


def _expand(session: Session) -> bool:
    now = session.present().now
    tenants = session.heads.tenants(STRETCH_LANE, now, 2 * _STRETCHES, None, ())
    stretches, served = take_fairly(
        [Share(tenant, _STRETCHES, now) for tenant in tenants],
        _STRETCHES,
        lambda shares, most: session.runs.pick(STRETCH_LANE, shares, most, lock=False),
        attrgetter("tenant"),
    )
    cursors = session.jobs.lock({run.job_stream for run in stretches}, wait=False)
    agendas = Agendas(session, cursors, for_a_duty=True)
    agendas.take(session.runs.lock([run.id for run in stretches if run.job_stream in cursors]))

    def shorten(agenda: Agenda) -> None:
        for run in list(agenda.runs.values()):
            catch_up.expand(agenda, run, _RUNS // len(stretches), agendas.present)

    agendas.for_each(shorten)
    agendas.save()
    session.heads.pass_turn(STRETCH_LANE, served)
    return bool(cursors)
