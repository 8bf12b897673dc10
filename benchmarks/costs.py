"""The CPU that a run costs at each step, in Python and in Postgres, with nothing else going on.

Run: python -m benchmarks.costs [--jobs 50000] [--tenants 500] [--statements | --lateness]

With --lateness it compares jobs that have `on_failure.late_after_seconds` with jobs that only have
`on_failure.notify`. Small batches of the two alternate, since the machine's speed drifts.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from commands.dispatch.claiming import claims
from commands.duties import planner
from commands.jobs import job_writes
from commands.requests import JobWrite
from commands.runs import outcomes
from commands.transactions import chunks
from domain.job.definition import Definition, OnFailure
from domain.job.target import QueueTarget
from domain.run.attempt import Result
from domain.run.token import split_token
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR
from infra.local.postgres import Postgres
from infra.node.interpreter import tune_interpreter
from infra.postgres.admin import migrations
from infra.postgres.driver.sql import Sql
from infra.postgres.store import PostgresStore
from tests.support.stepped_node import SteppedNode

_BATCH = 500


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=50_000)
    parser.add_argument("--tenants", type=int, default=500)
    parser.add_argument("--statements", action="store_true", help="show each statement's part")
    parser.add_argument("--lateness", action="store_true", help="show what watching for it adds")
    arguments = parser.parse_args()
    tune_interpreter()
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as postgres:
        migrations.migrate(postgres.url)
        store = PostgresStore(postgres.url, lease=HOUR, connections=1)
        if arguments.lateness:
            compare_lateness(store, arguments.jobs, arguments.tenants)
        else:
            meter = Meter(store, arguments.jobs, arguments.statements)
            walk_through(store, meter, arguments.jobs, arguments.tenants)
            print(*meter.lines, sep="\n")
            print_event_size(store, arguments.jobs)


def compare_lateness(store, jobs, tenants):
    meter = Meter(store, _BATCH, by_statement=False)

    def cost(late_after):
        on_failure = OnFailure(QueueTarget("alerts"), late_after=late_after)
        walk_through(store, meter, _BATCH, max(tenants * _BATCH // jobs, 1), on_failure)
        return sum(meter.totals[step] for step in ("stage", "claim", "finish"))

    added = []
    for _ in range(max(jobs // _BATCH // 4, 2)):
        # In this order, a steady drift cancels out.
        first, second, third, fourth = map(cost, (None, HOUR, HOUR, None))
        added.append((second + third) / (first + fourth) - 1)
    low, median, high = statistics.quantiles(added, method="inclusive")
    print(f"watching for lateness adds {median:+.1%} to a run (quartiles {low:+.1%}, {high:+.1%})")


def walk_through(store, meter, jobs, tenants, on_failure=None):
    node = SteppedNode(SimpleNamespace(store=store), HOUR)
    due_at = store.now() + 90_000
    schedule = Schedule(every=HOUR, starts_at=due_at)
    definition = Definition(schedule, QueueTarget("work"), on_failure=on_failure)
    writes = [JobWrite(f"t{n * tenants // jobs}", None, definition, b"{}") for n in range(jobs)]
    with meter.step("create a job"):
        for batch in chunks(writes, 1000):
            job_writes.write_jobs(store, batch, DAY)
    with meter.step("stage"):
        while planner.plan(store):
            pass
    tokens = []
    with meter.step("claim"):
        while len(tokens) < jobs:
            claimed = node.claim("work", claims.MAX_RUNS, ahead=90_000)
            tokens += [dispatch.token for _, dispatch in claimed.dispatches]
    with meter.step("finish"):
        for batch in chunks(tokens, 1000):
            outcomes.record(
                store, [outcomes.Ended(split_token(t), Result("succeeded")) for t in batch]
            )


def print_event_size(store, jobs):
    with store.session() as session:
        ((size,),) = session.sql(
            "SELECT pg_total_relation_size('events') * avg((topic NOT LIKE 'job.%')::int)"
            " FROM events"
        )
    print(f"events: about {size / jobs:.0f} bytes a run, with their index")


class Meter:
    def __init__(self, store, count, by_statement):
        self.count, self.statements = count, Counter()
        # The microseconds for each job that the latest step of each name took, and the report.
        self.totals, self.lines = {}, []
        with store.connection() as connection:
            self.stat = Path(f"/proc/{connection.info.backend_pid}/schedstat")
        if by_statement:
            self.watch_statements()

    def postgres_seconds(self):
        return int(self.stat.read_text().split()[0]) / 1e9

    def watch_statements(self):
        call = Sql.__call__

        def metered(sql, statement, *params):
            before = self.postgres_seconds()
            rows = call(sql, statement, *params)
            self.statements[" ".join(statement.split())[:90]] += self.postgres_seconds() - before
            return rows

        Sql.__call__ = metered

    @contextmanager
    def step(self, name):
        self.statements.clear()
        python, postgres = time.process_time(), self.postgres_seconds()
        yield
        python, postgres = time.process_time() - python, self.postgres_seconds() - postgres
        scale = 1e6 / self.count
        self.totals[name] = (python + postgres) * scale
        self.lines.append(
            f"{name:14}{python * scale:6.1f} µs Python +{postgres * scale:6.1f} µs Postgres"
        )
        for statement, seconds in self.statements.most_common(7):
            self.lines.append(f"{seconds * scale:20.1f}  {statement}")


if __name__ == "__main__":
    main()
