"""How a table is declared, and what that becomes on one server or on a cluster."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Table:
    """Of rows with the same `key`, the one with the highest `rank` stands."""

    name: str
    columns: str
    key: str
    rank: str
    partition: str = "tuple()"
    # All that is known of a job is on one shard, where `FINAL` can see its every version.
    shard: str = "cityHash64(tenant, job_id)"
    settings: str = "index_granularity = 8192"


@dataclass(frozen=True, kw_only=True)
class Feed:
    """Fills `target` with some columns of whatever is inserted into `source`."""

    source: str
    target: str
    columns: str
    where: str = "true"


@dataclass(frozen=True)
class Layout:
    """On a cluster, a table's name is that of a distributed table over `<name>_local`."""

    database: str
    cluster: str | None = None

    @property
    def everywhere(self) -> str:
        return f"ON CLUSTER '{self.cluster}'" if self.cluster else ""

    def stored(self, table: str) -> str:
        """The table that holds the rows."""
        return f"`{self.database}`.{table}{'_local' if self.cluster else ''}"

    def create(self, item: Table | Feed) -> list[str]:
        """Statements that are safe to repeat."""
        return self._table(item) if isinstance(item, Table) else [self._feed(item)]

    def _table(self, table: Table) -> list[str]:
        engine = f"ReplacingMergeTree({table.rank})"
        if self.cluster:
            path = f"/clickhouse/tables/{{shard}}/{self.database}/{table.name}"
            engine = f"ReplicatedReplacingMergeTree('{path}', '{{replica}}', {table.rank})"
        statements = [
            f"CREATE TABLE IF NOT EXISTS {self.stored(table.name)} {self.everywhere}"
            f" ({table.columns}) ENGINE = {engine} PARTITION BY {table.partition}"
            f" ORDER BY ({table.key}) SETTINGS {table.settings}"
        ]
        if self.cluster:
            statements.append(
                f"CREATE TABLE IF NOT EXISTS `{self.database}`.{table.name} {self.everywhere}"
                f" AS {self.stored(table.name)} ENGINE = Distributed("
                f"'{self.cluster}', '{self.database}', '{table.name}_local', {table.shard})"
            )
        return statements

    def _feed(self, feed: Feed) -> str:
        return (
            f"CREATE MATERIALIZED VIEW IF NOT EXISTS"
            f" `{self.database}`.{feed.source}_to_{feed.target} {self.everywhere}"
            f" TO {self.stored(feed.target)}"
            f" AS SELECT {feed.columns} FROM {self.stored(feed.source)} WHERE {feed.where}"
        )
