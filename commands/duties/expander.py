"""The expander turns stretches of overdue occurrences into runs, a little at a time."""

from operator import attrgetter

from commands.agendas import Agendas
from commands.fairness import take_fairly
from commands.ports import STRETCH_LANE, Session, Share, Store
from commands.transactions import transact
from domain.agenda import catch_up
from domain.agenda.agenda import Agenda
from domain.run.run import streams_of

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
    agendas = Agendas.lock_free(session, streams_of(stretches))
    taken = agendas.lock_runs(stretches)

    def shorten(agenda: Agenda) -> None:
        for run in list(agenda.runs.values()):
            catch_up.expand(agenda, run, _RUNS // len(stretches), agendas.present)

    agendas.for_each(shorten)
    agendas.save()
    session.heads.pass_turn(STRETCH_LANE, served)
    return bool(taken)
