"""How fast history answers through the API, and how much disk a run takes.

Run: python -m benchmarks.history [--runs 10000000] [--repeats 200] [--only failing]
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks import history_data
from benchmarks.history_data import LARGEST, MIDDLING
from benchmarks.rig.build import python_build
from domain.times import DAY, format_instant
from infra.clickhouse import migrations, summing
from infra.clickhouse.client import ClickHouse
from infra.local.clickhouse import ClickHouse as LocalClickHouse
from infra.settings import Settings
from tests.support.api import Api, Response
from tests.support.node import Cluster

Question = tuple[str, int | None, Callable[[], Response]]  # its name and target in ms

_UNTARGETED_REPEATS = 10
_RUN_TABLES = "('runs_by_time', 'runs_by_job', 'setbacks', 'changed_hours', 'hourly_sums')"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--only", default="", help="ask only questions with this in their name")
    arguments = parser.parse_args()
    print(python_build())
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalClickHouse(Path(scratch) / "clickhouse") as server,
        closing(
            ClickHouse(Settings(clickhouse_url=server.url), timeout_seconds=3600)
        ) as clickhouse,
        Cluster(Path(scratch), {"TICKWELL_CLICKHOUSE_URL": server.url}) as cluster,
    ):
        migrations.migrate(Settings(clickhouse_url=server.url))
        _generate(clickhouse, arguments.runs)
        if not arguments.only or "stats" in arguments.only:
            _sum_hours(clickhouse)
        _report_disk(clickhouse)
        print(f"\n{'':48}{'p50':>8}{'p99':>8}{'target':>8}{'asked':>8}  (times in ms)")
        for name, target, ask in _questions(cluster.start("queries").api):
            if arguments.only not in name:
                continue
            times = _timed(ask, arguments.repeats if target else _UNTARGETED_REPEATS)
            p50, p99 = times[len(times) // 2], times[int(len(times) * 0.99 - 0.01)]
            print(f"{name:48}{p50:8.1f}{p99:8.1f}{target or '':>8}{len(times):8}", flush=True)


def _generate(clickhouse: ClickHouse, runs: int) -> None:
    with ThreadPoolExecutor(2) as threads:
        for stage in history_data.stages(runs, int(time.time() * 1000)):
            list(threads.map(clickhouse.execute, stage))


def _sum_hours(clickhouse: ClickHouse) -> None:
    began, hours = time.monotonic(), 0
    # Newest first, and only as far back as the questions go.
    while hours < 31 * 24 and (summed := summing.sum_some_hours(clickhouse)):
        hours += summed
    print(f"{hours:,} hours were summed in {time.monotonic() - began:.0f} s")


def _report_disk(clickhouse: ClickHouse) -> None:
    (disk,) = clickhouse.rows(
        "SELECT sum(bytes_on_disk) AS bytes, sumIf(rows, table = 'runs_by_job') AS runs"
        f" FROM system.parts WHERE active AND database = 'tickwell' AND table IN {_RUN_TABLES}"
    )
    print(f"{disk['runs']:,} runs: {disk['bytes'] / disk['runs']:.1f} bytes each (target 100)")


def _questions(api: Api) -> Iterator[Question]:
    for tenant, jobs in ((LARGEST, history_data.MOST_JOBS), (MIDDLING, 600)):
        for name, target, ask in _tenant_questions(api.of(tenant), jobs):
            yield f"{tenant}: {name}", target, ask
    get = api.of("-").get
    yield "all tenants: newest runs", None, lambda: get("/runs")
    yield "all tenants: failed runs", None, lambda: get("/runs", status="failed")
    yield "all tenants: stats for a day", None, lambda: get("/stats")


def _tenant_questions(api: Api, jobs: int) -> Iterator[Question]:
    get = api.get

    def any_job() -> str:
        return f"/jobs/job-{int(jobs ** random.random()) - 1}"

    def ago(days: int) -> str:
        return format_instant(int(time.time() * 1000) - days * DAY)

    pages = [get("/runs", to=ago(days)).expect(200) for days in range(0, 80, 8)]
    yield "a job's history", 50, lambda: get(f"{any_job()}/runs")
    if ids := [run["id"] for page in pages for run in page["items"]]:
        yield "one run", 50, lambda: get(f"/runs/{random.choice(ids)}")
    yield "newest runs", 50, lambda: get("/runs")
    yield "failed runs", 50, lambda: get("/runs", status="failed")
    if cursors := [page["next_cursor"] for page in pages if page["next_cursor"]]:
        yield "a later page", 50, lambda: get("/runs", cursor=random.choice(cursors))
    yield "a job's upcoming runs", 50, lambda: get(f"{any_job()}/upcoming")
    yield "the next 50", 300, lambda: get("/upcoming")
    yield "stats for 30 days", 300, lambda: get("/stats", **{"from": ago(30)})
    yield "failing jobs", 300, lambda: get("/jobs", health="failing")
    yield "late jobs", None, lambda: get("/jobs", health="late")
    yield "jobs with their last runs", None, lambda: get("/jobs")
    yield "queues", None, lambda: get("/queues")


def _timed(ask: Callable[[], Response], repeats: int) -> list[float]:
    """In ms, sorted. A slow question gets fewer repeats."""
    ask().expect(200)
    times: list[float] = []
    while len(times) < repeats and sum(times) < repeats * 100:
        began = time.perf_counter()
        ask().expect(200)
        times.append((time.perf_counter() - began) * 1000)
    return sorted(times)


if __name__ == "__main__":
    main()
