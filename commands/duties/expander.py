"""The expander turns stretches of overdue occurrences into runs, a little at a time."""

from functools import partial

from commands.agendas import Agendas
from commands.fairness import take_fairly
from commands.ports import STRETCH_LANE, Lane, Session, Share, Store
from commands.transactions import transact
from domain.agenda import catch_up
from domain.agenda.agenda import Agenda
from domain.run.run import streams_of

_STRETCHES = 100
_RUNS = 2000


def expand(store: Store) -> bool:
    """One pass. True if more is waiting."""
    with store.session() as session:
        has_work = bool(session.heads.due(STRETCH_LANE, 1))
    return has_work and transact(store, _expand)


def _expand(session: Session) -> bool:
    now = session.present().now
    heads = session.heads.due(STRETCH_LANE, 2 * _STRETCHES)
    stretches, served = take_fairly(
        [Share(lane, _STRETCHES, head.ready_at, now) for lane, head in heads.items()],
        _STRETCHES,
        partial(session.runs.pick, lock=False),
        lambda run: Lane(STRETCH_LANE, run.tenant),
    )
    agendas = Agendas.lock_free(session, streams_of(stretches))
    taken = agendas.lock_runs(stretches)

    def shorten(agenda: Agenda) -> None:
        for run in list(agenda.runs.values()):
            catch_up.expand(agenda, run, _RUNS // len(stretches), agendas.present)

    agendas.for_each(shorten)
    agendas.save()
    session.heads.pass_turn({lane: heads[lane] for lane in served})
    return bool(taken)
