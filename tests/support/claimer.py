"""A process that claims runs with no lock, so that only the event version can refuse it."""

from commands.transactions import chunks
from domain.run import attempting
from infra.postgres.store import PostgresStore
from tests.support.stepped import LEASE

_shared = {}


def join(url, barrier):
    _shared.update(store=PostgresStore(url, lease=LEASE), barrier=barrier)


def claim(name, lease, ids):
    """Gives the ids that it won. All have read every run before any of them appends."""
    store, holder = _shared["store"], attempting.ClaimOwner(name, lease)
    with store.session() as session:
        runs = list(session.repository.runs(ids).values())
        jobs, now = session.jobs.read({run.job_stream for run in runs}), session.present().now
    events = [attempting.claim(run, jobs[run.job_stream], holder, "0", now) for run in runs]
    won = []
    for chunk in chunks(events, 20):
        _shared["barrier"].wait(120)
        with store.transaction() as session:
            won += [event.run.id for event in session.append(chunk)]
    return won
