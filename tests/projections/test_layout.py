from contextlib import closing

from domain.times import DAY
from infra.clickhouse.client import ClickHouse
from infra.settings import Settings
from projections import tables
from projections.layout import Layout, Table
from projections.views import create_views


def test_on_a_cluster_each_table_is_replicated_and_distributed_in_valid_sql(stores):
    layout = Layout("tickwell", "east")
    items = [tables.SCHEMA, *(item for migration in tables.MIGRATIONS for item in migration)]
    statements = [each for item in items for each in layout.create(item)]
    with closing(ClickHouse(Settings(clickhouse_url=f"{stores.clickhouse_url}/system"))) as server:
        parsed = [
            server.rows("SELECT formatQuerySingleLine(%(sql)s) AS sql", {"sql": each})[0]["sql"]
            for each in statements + create_views(layout, DAY)
        ]
    assert all(" ON CLUSTER east " in each for each in parsed)
    engines = [each.split("ENGINE = ")[1].split("(")[0] for each in parsed if "ENGINE" in each]
    assert engines == ["ReplicatedReplacingMergeTree", "Distributed"] * sum(
        isinstance(item, Table) for item in items
    )
