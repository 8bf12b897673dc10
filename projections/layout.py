"""How a table is declared, and what that becomes on one server or on a cluster."""

from dataclasses import dataclass
from typing import TypeAlias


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


@dataclass(frozen=True, kw_only=True)
class NewColumn:
    table: str
    definition: str


@dataclass(frozen=True, kw_only=True)
class ChangedFeed(Feed):
    """Takes the place of the feed between the same tables, with no moment between the two."""


Change: TypeAlias = Table | Feed | NewColumn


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

    def create(self, item: Change) -> list[str]:
        """Statements that are safe to repeat."""
        match item:
            case Table():
                return self._table(item)
            case Feed():
                return [self._feed(item)]
            case NewColumn():
                return self._column(item)

    def _column(self, column: NewColumn) -> list[str]:
        names = dict.fromkeys([self.stored(column.table), f"`{self.database}`.{column.table}"])
        return [
            f"ALTER TABLE {name} {self.everywhere} ADD COLUMN IF NOT EXISTS {column.definition}"
            for name in names
        ]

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
        view = f"`{self.database}`.{feed.source}_to_{feed.target} {self.everywhere}"
        select = f"SELECT {feed.columns} FROM {self.stored(feed.source)} WHERE {feed.where}"
        if isinstance(feed, ChangedFeed):
            return f"ALTER TABLE {view} MODIFY QUERY {select}"
        target = self.stored(feed.target)
        return f"CREATE MATERIALIZED VIEW IF NOT EXISTS {view} TO {target} AS {select}"
