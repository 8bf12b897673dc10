"""The CPU that it costs to know each queue's workers, from the lease request to ClickHouse.

Run: python -m benchmarks.polls [--workers 4000] [--runs-per-second 1200] [--intervals 60]

Each round does one interval's work without waiting: every worker is seen once, every run comes with
a lease request of its own, and the polls go through Postgres and a Kafka record's JSON into
ClickHouse. The broker is left out.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from commands.dispatch.lanes.lane_watcher import Subscription
from commands.dispatch.queues.poll_log import INTERVAL_SECONDS, PollLog
from infra.local.clickhouse import ClickHouse
from infra.local.postgres import Postgres
from infra.node.interpreter import tune_interpreter
from infra.postgres import polls
from infra.postgres.admin import migrations
from infra.postgres.store import PostgresStore
from infra.relay.publishing import poll_rows
from projections.batch import Batch, decode, encode
from tests.support.history import History

# The relay looks for polls at each of its passes, also when there are none.
_RELAY_PASSES_PER_INTERVAL = 12
# It counts the threads that insert and merge, in microseconds.
_CLICKHOUSE_CPU = "SELECT value FROM system.events WHERE event = 'OSCPUVirtualTimeMicroseconds'"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4000)
    parser.add_argument("--runs-per-second", type=int, default=1200)
    parser.add_argument("--intervals", type=int, default=60)
    arguments = parser.parse_args()
    tune_interpreter()
    runs = arguments.runs_per_second * INTERVAL_SECONDS
    workers = [(Subscription("work", f"tenant-{n}"), f"host-{n}") for n in range(arguments.workers)]
    requests = workers + [workers[n % len(workers)] for n in range(runs)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(Path(folder) / "postgres") as postgres,
        ClickHouse(Path(folder) / "clickhouse") as clickhouse,
        closing(History(clickhouse.url)) as history,
        closing(PostgresStore(postgres.url, connections=1)) as store,
    ):
        migrations.migrate(postgres.url)
        meters = _meters(store, history)
        before = {name: read() for name, read in meters.items()}
        log = PollLog(time.monotonic)
        for _ in range(arguments.intervals):
            for subscription, worker in requests:
                log.note(subscription, worker)
            polls.record(store, log.take_all())
            for _ in range(_RELAY_PASSES_PER_INTERVAL):
                if rows := poll_rows(polls.take(store)):
                    history.projector.write(decode(encode(Batch(polls=rows))))
        costs = {name: read() - before[name] for name, read in meters.items()}
        assert history.column("SELECT count() FROM polls FINAL") == [len(workers)]
    for name, cost in (costs | {"in all": sum(costs.values())}).items():
        print(f"{name:12}{cost / arguments.intervals / runs:6.2f} µs a run")


def _meters(store: PostgresStore, history: History) -> dict[str, Callable[[], float]]:
    """Returns a function for each program that reads its CPU time so far, in microseconds."""
    with store.connection() as connection:
        stat = Path(f"/proc/{connection.info.backend_pid}/schedstat")
    return {
        "Python": lambda: time.process_time() * 1e6,
        "Postgres": lambda: int(stat.read_text().split()[0]) / 1e3,
        "ClickHouse": lambda: sum(history.column(_CLICKHOUSE_CPU)),
    }


if __name__ == "__main__":
    main()
