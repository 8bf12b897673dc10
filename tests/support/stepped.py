"""A real Postgres cell whose clock moves only when the test moves it, with passes run by hand."""

from contextlib import ExitStack, closing

import psycopg

from commands import calendars
from commands.duties import expander, planner, reaper
from commands.duties.replanner import Replanner
from commands.duties.sweeper import Sweeper
from commands.jobs import extra_runs, job_actions, job_versions, job_writes
from commands.ports import PUSH_LANE
from commands.requests import JobWrite, Precondition, Restore
from commands.runs import outcomes, run_actions
from domain.errors import RequestError
from domain.job.definition import Definition
from domain.job.pause import INDEFINITE
from domain.job.target import HttpTarget, QueueTarget
from domain.run.attempt import Result
from domain.run.events import RunEvent
from domain.run.token import split_token
from domain.schedule.calendar import read_calendar
from domain.schedule.schedule import Schedule
from domain.times import DAY, MINUTE, SECOND
from infra.postgres.admin.migrations import migrate
from infra.postgres.mapper import decode
from infra.postgres.store import PostgresStore
from tests.support.stepped_node import SteppedNode

START = 1_799_971_200_000  # 2027-01-15T00:00:00Z
# Long, since it also sets how long a transaction may idle in real time.
LEASE = MINUTE
RETENTION = 7 * DAY

# Nothing is ever sent to it: the test plays the node.
HOOK = HttpTarget("http://127.0.0.1/hook")
QUEUE = QueueTarget("work")
SUCCEEDED, FAILED = Result("succeeded"), Result("failed", error="no")


def every(seconds, **more):
    return Schedule(every=seconds * SECOND, **more)


def after(seconds):
    return Schedule(delay=seconds * SECOND)


def seconds(instant):
    return (instant - START) / SECOND


class SteppedCell(ExitStack):
    def __init__(self, url, name="main"):
        super().__init__()
        self.url = url
        migrate(url, name)
        self._connection = self.enter_context(psycopg.connect(url, autocommit=True))
        self.sql(f"ALTER DATABASE {self._connection.info.dbname} SET synchronous_commit = off")
        self.sql("SET synchronous_commit = off")
        tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        self._tables = [name for (name,) in tables if name not in ("migrations", "this_cell")]
        self.sql(f"CREATE TABLE clock AS SELECT {START} AS ms")
        self.sql(
            "CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql VOLATILE"
            " RETURN (SELECT ms FROM clock)"
        )
        store = PostgresStore(url, cell=name, lease=LEASE, connections=12)
        self.store = self.enter_context(closing(store))

    def reset(self):
        """Empty, at START, with one node."""
        self.sql("; ".join(f"DELETE FROM {table}" for table in self._tables))
        self.now, self.nodes, self.sweeper = START, [], Sweeper(self.store)
        self.advance(0)
        self.node = self.start_node()
        return self

    def sql(self, statement, *parameters):
        cursor = self._connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None

    def advance(self, milliseconds):
        """Nodes that are up renew their leases meanwhile, and do nothing else."""
        self.now += milliseconds
        self.sql(
            "WITH moved AS (UPDATE clock SET ms = %s)"
            " UPDATE leases SET renewed_at = %s, expires_at = %s WHERE id = ANY(%s) AND NOT dead",
            *(self.now, self.now, self.now + LEASE, [node.lease for node in self.nodes]),
        )

    def start_node(self):
        self.nodes.append(node := SteppedNode(self, LEASE))
        return node

    def outage(self, milliseconds):
        self.node.stop()
        self.advance(milliseconds)
        self.node = self.start_node()

    def do_duties(self):
        reaper.reap_leases(self.store)
        while planner.plan(self.store) | expander.expand(self.store):
            pass
        while reaper.review_runs(self.store, running_too=True) | self.sweeper.sweep():
            pass

    def deliver(self, milliseconds=0, lane=PUSH_LANE, capacity=100):
        """Move the clock, do the duties, and give the attempts that then start."""
        self.advance(milliseconds)
        self.do_duties()
        while (claimed := self.node.claim(lane, capacity)).unreconciled and not claimed.dispatches:
            pass
        return self.node.dispatch()

    def work(self, for_seconds, result=SUCCEEDED):
        """Second by second, end each attempt as soon as it starts. Gives the attempts."""
        attempts = []
        for step in [0] + [SECOND] * for_seconds:
            self.advance(step)
            while started := self.deliver():
                self.report(started, result)
                attempts += started
        return attempts

    def report(self, attempts, result=SUCCEEDED):
        words = [outcomes.Ended(split_token(attempt.token), result) for attempt in attempts]
        return outcomes.record(self.store, words)

    def heartbeat(self, attempt):
        return outcomes.heartbeat(self.store, [(None, split_token(attempt.token))])[0]

    def put(self, schedule, target=HOOK, *, id="job", tenant="acme", payload=b"1", **definition):
        return self.write(JobWrite(tenant, id, Definition(schedule, target, **definition), payload))

    def write(self, write):
        (written,) = job_writes.write_jobs(self.store, [write], RETENTION)
        if isinstance(written, RequestError):
            raise written
        return written.job

    def put_calendar(self, *dates, weekdays=(), name="work", tenant="acme"):
        days = read_calendar(weekdays, dates)
        return calendars.put_calendar(self.store, tenant, name, days)[0]

    def replan(self):
        """Takes each change of a calendar to all of its jobs."""
        replanner = Replanner(self.store)
        while replanner.replan():
            pass

    def change(self, action, id="job", tenant="acme", terms=INDEFINITE):
        job_actions.change_job(self.store, tenant, id, action, Precondition(), False, terms=terms)

    def restore(self, version, id="job", tenant="acme"):
        return job_versions.restore(self.store, tenant, Restore(id, version), RETENTION).job

    def trigger(self, id="job", tenant="acme", key=None, payload=None):
        return extra_runs.trigger(self.store, tenant, id, key, payload)

    def backfill(self, start, end, id="job", tenant="acme"):
        return extra_runs.backfill(self.store, tenant, id, start, end, False)

    def cancel(self, run_id, tenant="acme"):
        return run_actions.cancel_run(self.store, tenant, run_id)

    def retry(self, run_id, tenant="acme"):
        return run_actions.retry_run(self.store, tenant, run_id)

    def job(self, id="job", tenant="acme"):
        return job_writes.get_job(self.store, tenant, id).job

    def run(self, attempt):
        return self.load(attempt.run_id)

    def load(self, stream, version=None):
        with self.store.session() as session:
            return session.repository.load(stream, version)

    def events(self, stream):
        with self.store.session() as session:
            return session.repository.history(stream)

    def history(self, id="job"):
        """The job's runs whose time has come, oldest first."""
        rows = self.sql("SELECT topic, state FROM events ORDER BY originator_version")
        events = (decode(*row) for row in rows)
        runs = {event.run.id: event.run for event in events if isinstance(event, RunEvent)}
        shown = [
            run
            for run in runs.values()
            if run.job_id == id and run.due_at <= self.now and run.status != "withdrawn"
        ]
        return sorted(shown, key=lambda run: run.scheduled_at)
