"""Stores erased tenants' tombstones, and deletes those tenants' rows from ClickHouse.

A deletion rewrites every part that holds one of the rows, which can take minutes. So it runs beside
the projector, and the tombstone says when it is done. Any number of processes may run it.
"""

from collections.abc import Collection, Sequence

from msgspec import convert
from msgspec.structs import replace

from domain.errors import Unavailable
from domain.times import Instant
from infra.clickhouse.client import ClickHouse
from projections import erasure, hourly
from projections.batch import Batch, Tombstone
from queries.freshness import freshness

TIMEOUT_SECONDS = 3600

_IDLE_SECONDS = 1
_TOMBSTONES_AT_ONCE = 20


def step(clickhouse: ClickHouse) -> float:
    """Purges the tenants that are due, and returns the seconds to wait before the next pass."""
    try:
        waiting = _read(clickhouse, "NOT purged")
    except Unavailable:
        # The projector reports an outage.
        return _IDLE_SECONDS
    if waiting:
        # Once `as_of` has passed a tombstone, none of its rows is still on the way.
        as_of = freshness(clickhouse)[0]
        purge(clickhouse, [each for each in waiting if each.deleted_at < as_of])
    return _IDLE_SECONDS


def admit(clickhouse: ClickHouse, batches: Sequence[Batch]) -> list[Batch]:
    """Stores the batches' tombstones, and returns the batches without erased tenants' rows."""
    if arrived := {tombstone for batch in batches for tombstone in batch.tombstones}:
        store(clickhouse, arrived)
    with_rows = [batch.read_at for batch in batches if erasure.has_rows(batch)]
    if not with_rows:
        return list(batches)
    tombstones = _read(clickhouse, f"NOT purged OR deleted_at >= {min(with_rows)}")
    # A name is not used again until it is purged, so this happens only while the topic is replayed
    # into a new database. A purge in the background would then delete the name's new rows too.
    waiting = [each for each in tombstones if not each.purged]
    reused = {name for batch in batches for name in erasure.reused_names(batch, waiting)}
    purge(clickhouse, [each for each in waiting if each.tenant in reused])
    return [erasure.without_erased(batch, tombstones) for batch in batches]


def store(clickhouse: ClickHouse, tombstones: Collection[Tombstone]) -> None:
    """Stores those of the tombstones that are new. A relay repeats each until it is purged."""
    ranks = _stored_ranks(clickhouse, tombstones)
    if new := [each for each in tombstones if ranks[each] < (each.deleted_at, False)]:
        clickhouse.insert("tombstones", new)


def purged_among(clickhouse: ClickHouse, tombstones: Collection[Tombstone]) -> list[Tombstone]:
    """Returns those of the tombstones whose rows have been deleted."""
    ranks = _stored_ranks(clickhouse, tombstones)
    return [each for each in tombstones if ranks[each] > (each.deleted_at, False)]


def purge(clickhouse: ClickHouse, tombstones: Sequence[Tombstone]) -> None:
    """Deletes the tenants' rows, and marks the tombstones as purged. It is safe to interrupt."""
    for start in range(0, len(tombstones), _TOMBSTONES_AT_ONCE):
        _purge(clickhouse, tombstones[start : start + _TOMBSTONES_AT_ONCE])


def delete_late_sums(clickhouse: ClickHouse, covers: Instant) -> None:
    """Deletes the sums that were worked out from a tenant's runs while those were being purged.

    `covers` is the time up to which the sums that were just stored include changes.
    """
    if recent := _read(clickhouse, f"NOT purged OR written_at >= {covers}"):
        tenants = erasure.of_tenants(each.tenant for each in recent)
        if _has_rows(clickhouse, "hourly_sums", condition := f"{tenants} AND covers = {covers}"):
            _delete(clickhouse, "hourly_sums", condition)


def _purge(clickhouse: ClickHouse, tombstones: Sequence[Tombstone]) -> None:
    tenants = erasure.of_tenants(each.tenant for each in tombstones)
    conditions = dict.fromkeys(erasure.PURGED_TABLES, tenants)
    conditions["set_aside"] = erasure.set_aside_of(tombstones)
    # `changed_hours` comes last, because it tells which sums over all tenants counted these runs.
    for table in sorted(conditions, key=lambda name: name == "changed_hours"):
        if _has_rows(clickhouse, table, conditions[table]):
            if purged := purged_among(clickhouse, tombstones):
                # Another process has finished these, so their names may be in use again.
                purge(clickhouse, [each for each in tombstones if each not in purged])
                return
            if table == "changed_hours":
                database = f"`{clickhouse.layout.database}`."
                clickhouse.execute(hourly.change_hours_of(database, tenants))
            _delete(clickhouse, table, conditions[table])
    clickhouse.insert("tombstones", [replace(each, purged=True) for each in tombstones])


def _has_rows(clickhouse: ClickHouse, table: str, condition: str) -> bool:
    return bool(clickhouse.rows(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", bounded=False))


def _delete(clickhouse: ClickHouse, table: str, condition: str) -> None:
    layout = clickhouse.layout
    clickhouse.execute(
        f"ALTER TABLE {layout.stored(table)} {layout.everywhere}"
        f" DELETE WHERE {condition} SETTINGS mutations_sync = 2"
    )


def _stored_ranks(
    clickhouse: ClickHouse, tombstones: Collection[Tombstone]
) -> dict[Tombstone, tuple[Instant, bool]]:
    """Returns, for each tombstone, the `deleted_at` and `purged` of its tenant and cell's row."""
    if not tombstones:
        return {}
    rows = _read(clickhouse, erasure.of_tenants({each.tenant for each in tombstones}))
    stored = {(row.tenant, row.cell): (row.deleted_at, row.purged) for row in rows}
    return {each: stored.get((each.tenant, each.cell), (0, False)) for each in tombstones}


def _read(clickhouse: ClickHouse, condition: str) -> list[Tombstone]:
    columns = ", ".join(Tombstone.__struct_fields__)
    rows = clickhouse.rows(f"SELECT {columns} FROM tombstones FINAL WHERE {condition}")
    return convert(rows, list[Tombstone])
