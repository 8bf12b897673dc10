"""How fast history answers through the API, and how much disk a run takes.

Run: python -m benchmarks.history [--runs 10000000] [--data DIR]

With --data the generated history is kept, and used again by a later run within the hour.
Generating can then be done in turns, with --pause-after.
"""

import argparse
import math
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import history_data
from benchmarks.history_data import LARGEST, MIDDLING, SMALLEST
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
    parser.add_argument("--repeats", type=int, default=200, help="0 only generates")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--pause-after", type=float, default=math.inf, metavar="SECONDS")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalClickHouse((arguments.data or Path(scratch)) / "clickhouse") as server,
        closing(ClickHouse(Settings(clickhouse_url=server.url), patience=3600)) as clickhouse,
        Cluster(Path(scratch), {"TICKWELL_CLICKHOUSE_URL": server.url}) as cluster,
    ):
        migrations.migrate(Settings(clickhouse_url=server.url))
        deadline = time.monotonic() + arguments.pause_after
        if not _generate(clickhouse, arguments.runs, server.folder / "generated", deadline):
            print("Paused: run the same command to go on")
            return
        _report_disk(clickhouse)
        if not arguments.repeats:
            return
        print(f"\n{'':48}{'p50':>8}{'p99':>8}{'target':>8}{'asked':>8}  (times in ms)")
        for name, target, ask in _questions(cluster.start("queries").api):
            times = _timed(ask, arguments.repeats if target else _UNTARGETED_REPEATS)
            p50, p99 = times[len(times) // 2], times[int(len(times) * 0.99 - 0.01)]
            print(f"{name:48}{p50:8.1f}{p99:8.1f}{target or '':>8}{len(times):8}", flush=True)


def _generate(clickhouse: ClickHouse, runs: int, record: Path, deadline: float) -> bool:
    """Gives whether all is there. The record has the data's time, and then each step done."""
    if not record.exists():
        record.write_text(f"{int(time.time() * 1000)}\n")
    now, *done = record.read_text().split()

    def take(step: str, work: Callable[[], object]) -> bool:
        if step not in done:
            if time.monotonic() > deadline:
                return False
            began = time.monotonic()
            work()
            print(f"Step {step} took {time.monotonic() - began:.1f} s", flush=True)
            with record.open("a") as file:
                print(step, file=file)
        return True

    with ThreadPoolExecutor(2) as threads:
        for number, stage in enumerate(history_data.stages(runs, int(now))):
            steps = [f"{number}.{n}" for n in range(len(stage))]
            works = [partial(clickhouse.execute, statement) for statement in stage]
            if not all(list(threads.map(take, steps, works))):
                return False
    # Only as far back as the questions go, two days at a time.
    sum_days = partial(summing.sum_some_hours, clickhouse, 48)
    return all(take(f"sums.{n}", sum_days) for n in range(16))


def _report_disk(clickhouse: ClickHouse) -> None:
    (disk,) = clickhouse.rows(
        "SELECT sum(bytes_on_disk) AS bytes, sumIf(rows, table = 'runs_by_job') AS runs"
        f" FROM system.parts WHERE active AND database = 'tickwell' AND table IN {_RUN_TABLES}"
    )
    print(f"{disk['runs']:,} runs: {disk['bytes'] / disk['runs']:.1f} bytes each (target 100)")


def _questions(api: Api) -> Iterator[Question]:
    for tenant, jobs in ((LARGEST, history_data.MOST_JOBS), (MIDDLING, 600), (SMALLEST, 3)):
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
    yield "jobs with their last runs", None, lambda: get("/jobs")
    yield "queues", None, lambda: get("/queues")


def _timed(ask: Callable[[], Response], repeats: int) -> list[float]:
    """In ms, sorted. A slow question gets fewer repeats."""
    ask().expect(200)
    times: list[float] = []
    while len(times) < repeats and sum(times) < repeats * 40:
        began = time.perf_counter()
        ask().expect(200)
        times.append((time.perf_counter() - began) * 1000)
    return sorted(times)


if __name__ == "__main__":
    main()
