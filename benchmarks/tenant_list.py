"""How fast the operator's list of 20,000 tenants answers, page by page.

The list reads only the last day, so only that day's runs are generated. 100 million runs in 90 days
are 1.1 million a day; the default is ten times that.

Run: python -m benchmarks.tenant_list [--runs-a-day 11000000] [--pages 100]
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import history_data
from benchmarks.rig.build import python_build
from infra.clickhouse import migrations, summing
from infra.clickhouse.client import ClickHouse
from infra.local.clickhouse import ClickHouse as LocalClickHouse
from infra.settings import Settings
from tests.support.api import Api
from tests.support.node import Cluster

_TARGET_MS = 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs-a-day", type=int, default=11_000_000)
    parser.add_argument("--pages", type=int, default=100, help="the most pages of each size")
    arguments = parser.parse_args()
    print(python_build())
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalClickHouse(Path(scratch) / "clickhouse") as server,
        closing(ClickHouse(Settings(clickhouse_url=server.url), 3600)) as clickhouse,
        Cluster(Path(scratch), {"TICKWELL_CLICKHOUSE_URL": server.url}) as cluster,
    ):
        migrations.migrate(Settings(clickhouse_url=server.url))
        for statement in history_data.last_day(arguments.runs_a_day, int(time.time() * 1000)):
            clickhouse.execute(statement)
        while summing.sum_some_hours(clickhouse):
            pass
        api = cluster.start("queries").api
        largest = api.get("/v1/tenants", limit=1).expect(200)["items"][0]
        print(f"The largest tenant has {largest['jobs']:,} jobs and {largest['runs']:,} runs")
        print(f"{'page size':>10}{'pages':>8}{'first':>8}{'p50':>8}{'max':>8}{'target':>8}  (ms)")
        for limit in (50, 1000):
            times = _walk(api, limit, arguments.pages)
            p50 = sorted(times)[len(times) // 2]
            print(
                f"{limit:10}{len(times):8}{times[0]:8.0f}{p50:8.0f}{max(times):8.0f}{_TARGET_MS:8}"
            )


def _walk(api: Api, limit: int, pages: int) -> list[float]:
    """Returns each page's time in ms. The first page has the largest tenants."""
    times: list[float] = []
    after: dict[str, str] = {}
    while len(times) < pages:
        began = time.perf_counter()
        page = api.get("/v1/tenants", limit=limit, **after).expect(200)
        times.append((time.perf_counter() - began) * 1000)
        if not page["next_cursor"]:
            break
        after = {"cursor": page["next_cursor"]}
    return times


if __name__ == "__main__":
    main()
