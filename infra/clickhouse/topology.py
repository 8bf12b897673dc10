"""Whether the ClickHouse servers are set up as the tables need."""

from infra.clickhouse.client import ClickHouse
from infra.settings import SettingsError
from projections import tables


def durability(clickhouse: ClickHouse) -> str:
    """The table settings with which a part is on disk before its insert or merge counts as done."""
    found = clickhouse.server_rows(
        "SELECT engine, data_paths FROM system.tables WHERE database = %(database)s",
        database=clickhouse.layout.database,
    )
    # ClickHouse Cloud keeps its parts in object storage.
    if any(table["engine"].startswith("Shared") for table in found):
        return ""
    settings = "fsync_after_insert = 1, min_rows_to_fsync_after_merge = 1"
    # A server whose `path` is relative fails to find the directory, and with it every insert.
    if all(path.startswith("/") for table in found for path in table["data_paths"]):
        settings += ", fsync_part_directory = 1"
    return settings


def require_fitting_cluster(clickhouse: ClickHouse) -> None:
    _require_the_stored_layout(clickhouse)
    if not (cluster := clickhouse.layout.cluster):
        return
    replicas = clickhouse.server_rows(
        "SELECT * FROM system.clusters WHERE cluster = %(cluster)s", cluster=cluster
    )
    if not replicas:
        raise SettingsError(
            f"ClickHouse has no cluster {cluster!r}: set TICKWELL_CLICKHOUSE_CLUSTER to one in"
            " system.clusters"
        )
    for replica in replicas:
        # Older servers do not show the setting.
        if replica["replica_num"] > 1 and not replica.get("internal_replication", True):
            raise SettingsError(
                f"shard {replica['shard_num']} of the ClickHouse cluster {cluster!r} would get each"
                " row once for every replica: add <internal_replication>true</internal_replication>"
                " to it in remote_servers"
            )


def _require_the_stored_layout(clickhouse: ClickHouse) -> None:
    """New tables must be laid out as those that exist."""
    layout = clickhouse.layout
    for table in clickhouse.server_rows(
        "SELECT engine FROM system.tables WHERE database = %(database)s AND name = %(name)s",
        database=layout.database,
        name=tables.SCHEMA.name,
    ):
        if table["engine"] == "Distributed" and not layout.cluster:
            raise SettingsError(
                f"the ClickHouse database {layout.database} is on a cluster:"
                " name it in TICKWELL_CLICKHOUSE_CLUSTER"
            )
        if table["engine"] != "Distributed" and layout.cluster:
            raise SettingsError(
                f"the ClickHouse database {layout.database} was made for one server: unset"
                " TICKWELL_CLICKHOUSE_CLUSTER, or name a new database and run `tickwell rebuild`"
            )
