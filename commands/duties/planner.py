"""The planner stages each job's runs ahead of their time."""

from commands.agendas import Agendas
from commands.fairness import take_fairly
from commands.ports import PLAN_LANE, Session, Share, Store
from commands.transactions import transact
from domain.agenda import planning

_ROOM = 500


def plan(store: Store) -> bool:
    """One pass. True if more is waiting."""
    with store.session() as session:
        _, (soonest,) = session.heads.soonest([(PLAN_LANE, None)], 0, ())
    return soonest.due is not None and transact(store, _plan)


def _plan(session: Session) -> bool:
    now = session.present().now
    tenants = session.heads.tenants(PLAN_LANE, now, 2 * _ROOM, None, ())
    offers = [Share(tenant, _ROOM, now) for tenant in tenants]
    jobs, served = take_fairly(offers, _ROOM, session.jobs.lock_to_plan, lambda job: job[0])
    agendas = Agendas(session, {stream: cursor for _, stream, cursor in jobs}, for_a_duty=True)
    agendas.for_each(lambda agenda: planning.plan_ahead(agenda, agendas.present))
    agendas.save()
    session.heads.pass_turn(PLAN_LANE, served)
    return max(len(jobs), len(tenants)) > _ROOM // 2
