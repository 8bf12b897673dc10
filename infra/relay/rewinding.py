"""Deletes from the read side what a restore of Postgres has undone. A rebuild must follow."""

from collections.abc import Iterable
from contextlib import closing

from domain.errors import Invalid
from domain.times import DAY, HOUR, Duration, Instant, format_instant
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.holds import hold
from infra.clickhouse.projecting import Projector
from infra.postgres.store import PostgresStore
from infra.settings import Settings, SettingsError
from projections.rewinding import forget_since

# An attempt's end is recorded a little after it, and a backup's time is seldom known exactly.
_MARGIN: Duration = HOUR
_TIMEOUT_SECONDS = 6 * 3600


def rewind(settings: Settings, stores: Iterable[PostgresStore], restored_to: Instant) -> None:
    """Deletes the history that may be newer than the restore, and holds `as_of` back.

    It does so for all cells, since a row does not say which cell it came from.
    """
    since = _doubtful_since(stores, restored_to, round(settings.event_days * DAY))
    with closing(ClickHouse(settings, _TIMEOUT_SECONDS)) as clickhouse:
        _require_every_cell(clickhouse, settings)
        if settings.kafka_servers:
            from infra.kafka.draining import drain

            # Undone events that still wait in the topic would come back afterwards.
            drain(settings, Projector(settings))
        # Open runs of any age are deleted, so no moment is complete until the rebuild ends.
        hold(clickhouse, settings.cells, 0)
        for statement in forget_since(clickhouse.layout, since):
            clickhouse.execute(statement)


def _doubtful_since(
    stores: Iterable[PostgresStore], restored_to: Instant, retention: Duration
) -> Instant:
    """Returns the time from which history must be deleted and rebuilt.

    It is never before the retention period, because Postgres could not supply what it has pruned.
    """
    last_worked = []
    for store in stores:
        with store.session() as session:
            present = session.present()
        if restored_to > present.now:
            raise Invalid(
                "",
                f"{format_instant(restored_to)} has not come yet;"
                " write the time to which Postgres was restored",
            )
        last_worked.append(present.silent_since or present.now)
    complete_from = max(last_worked) - retention
    if restored_to < complete_from:
        raise Invalid(
            "",
            f"Postgres may have pruned what ended before {format_instant(complete_from)}, so"
            f" history from {format_instant(restored_to)} could not be filled again;"
            " check the time, or write that later one",
        )
    return max(min(restored_to, *last_worked) - _MARGIN, complete_from)


def _require_every_cell(clickhouse: ClickHouse, settings: Settings) -> None:
    """Raises SettingsError if history comes from a cell that the settings lack."""
    (latest,) = clickhouse.rows("SELECT argMax(cells, as_of) AS cells FROM marks")
    if lacking := set(latest["cells"]) - set(settings.cells):
        raise SettingsError(
            f"the recent history of the cell {min(lacking)!r} would be lost:"
            " name it in TICKWELL_CELLS"
        )
