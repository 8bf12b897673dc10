"""Brings ClickHouse's schema up to date, and tells whether it is."""

import time
from contextlib import closing
from itertools import chain

from domain.errors import Unavailable
from domain.times import DAY, Duration
from infra.clickhouse.client import ClickHouse, OldSchema
from infra.clickhouse.scrubbing import scrub
from infra.clickhouse.topology import durability, require_fitting_cluster
from infra.settings import DEFAULT_HISTORY_DAYS, Settings
from projections import hourly, last_outcomes, tables
from projections.layout import Table
from projections.views import create_views

_TRIES = 5
_TIMEOUT_SECONDS = 600


def migrate(settings: Settings) -> Duration:
    """Brings the schema up to date, and returns how long history is now kept.

    Every step is safe to repeat, so two may run at once, and one may be interrupted.
    """
    with closing(ClickHouse(settings, _TIMEOUT_SECONDS)) as clickhouse:
        require_fitting_cluster(clickhouse)
        for tries_left in reversed(range(_TRIES)):
            try:
                _migrate(clickhouse, settings.history)
                # Each time, since a node of the first release may have written since the last.
                scrub(clickhouse)
                break
            except Unavailable:
                # ClickHouse refuses some changes while another migration makes the same one.
                if not tries_left:
                    raise
                time.sleep(0.2)
        return require_schema(clickhouse)


def require_schema(clickhouse: ClickHouse) -> Duration:
    """Refuse a schema that is too old, and give how long history is kept. A newer one will do."""
    version, history = _state(clickhouse)
    if version < tables.VERSION:
        raise OldSchema
    return history


def _migrate(clickhouse: ClickHouse, wanted: Duration | None) -> None:
    layout = clickhouse.layout
    clickhouse.execute(f"CREATE DATABASE IF NOT EXISTS `{layout.database}` {layout.everywhere}")
    for statement in layout.create(tables.SCHEMA):
        clickhouse.execute(statement)
    found = _state(clickhouse)
    history = wanted or found[1] or DEFAULT_HISTORY_DAYS * DAY
    # A later release's views and expiries are its own to set.
    if found[0] > tables.VERSION or found == (tables.VERSION, history):
        return
    statements = [
        statement
        for migration in tables.MIGRATIONS[found[0] :]
        for item in migration
        for statement in layout.create(item)
    ]
    statements += [
        f"ALTER TABLE {layout.stored(table)} {layout.everywhere} MODIFY TTL {expiry}"
        for table, expiry in tables.expiries(history).items()
    ]
    if durable := durability(clickhouse):
        # Checkpoints too, since one that is missing is taken for lost history.
        statements += [
            f"ALTER TABLE {layout.stored(item.name)} {layout.everywhere} MODIFY SETTING {durable}"
            for item in chain([tables.SCHEMA], *tables.MIGRATIONS)
            if isinstance(item, Table)
        ]
    statements += create_views(layout, history)
    if found[0] < tables.VERSION:
        # An earlier release's sums may count other runs.
        statements.append(hourly.change_every_hour(f"`{layout.database}`."))
    if found[0] == 1:
        # The first release's runs were stored before the table that gives jobs their health.
        statements.append(last_outcomes.refill(f"`{layout.database}`."))
    statements.append(
        f"INSERT INTO `{layout.database}`.{tables.SCHEMA.name} (version, history)"
        f" SELECT {tables.VERSION}, {history}"
    )
    for statement in statements:
        clickhouse.execute(statement)


def _state(clickhouse: ClickHouse) -> tuple[int, Duration]:
    rows = clickhouse.rows(
        f"SELECT version, history FROM {tables.SCHEMA.name}"
        " ORDER BY version DESC, migrated_at DESC LIMIT 1"
    )
    return (rows[0]["version"], rows[0]["history"]) if rows else (0, 0)
