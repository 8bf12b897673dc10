"""The tables `moves` and `changed_streams`."""

from collections.abc import Callable, Collection

from commands.moves.ports import Move, Stage
from domain.times import Duration
from infra.postgres.driver.sql import Sql
from infra.postgres.moves.fence import UNFINISHED_MOVES


class Moves:
    """A cell's record of each tenant's latest move, and of the streams that changed during it."""

    def __init__(self, sql: Sql, set_timeout: Callable[[Duration | None], None]) -> None:
        self._sql = sql
        self._set_timeout = set_timeout

    def read(self, tenant: str) -> Move | None:
        rows = self._sql("SELECT tenant, number, stage, cell FROM moves WHERE tenant = $1", tenant)
        return Move(*rows[0]) if rows else None

    def unfinished(self, *, stalled_only: bool) -> list[Move]:
        rows = self._sql(
            f"SELECT tenant, number, stage, cell {UNFINISHED_MOVES}"
            " AND (NOT $1 OR lapses_at < now_ms())",
            stalled_only,
        )
        return [Move(*row) for row in rows]

    def begin(self, tenant: str, to: str, timeout: Duration) -> Move | None:
        rows = self._sql(
            """
            INSERT INTO moves (tenant, number, stage, cell, lapses_at)
            VALUES ($1, 1, 'copying', $2, now_ms() + $3)
            ON CONFLICT (tenant) DO UPDATE SET number = moves.number + 1, stage = 'copying',
                cell = $2, lapses_at = excluded.lapses_at
            WHERE moves.stage IN ('here', 'copying', 'frozen') RETURNING number
            """,
            tenant,
            to,
            timeout,
        )
        return Move(tenant, rows[0][0], "copying", to) if rows else None

    def expect(self, move: Move, source: str) -> bool:
        rows = self._sql(
            """
            INSERT INTO moves (tenant, number, stage, cell) VALUES ($1, $2, 'arriving', $3)
            ON CONFLICT (tenant) DO UPDATE SET number = $2, stage = 'arriving', cell = $3
            WHERE moves.number < $2 AND moves.stage IN ('gone', 'arriving') RETURNING true
            """,
            move.tenant,
            move.number,
            source,
        )
        return bool(rows)

    def advance(self, move: Move, stage: Stage, timeout: Duration | None) -> bool:
        rows = self._sql(
            """
            UPDATE moves SET stage = $4, lapses_at = now_ms() + $5::bigint
            WHERE tenant = $1 AND number = $2 AND stage = $3 RETURNING true
            """,
            move.tenant,
            move.number,
            move.stage,
            stage,
            timeout,
        )
        return bool(rows)

    def shut_for_erasure(self, tenant: str) -> None:
        self._sql(
            """
            INSERT INTO moves (tenant, number, stage, cell) VALUES ($1, 1, 'erasing', '')
            ON CONFLICT (tenant) DO UPDATE
            SET number = moves.number + 1, stage = 'erasing', lapses_at = NULL
            """,
            tenant,
        )

    def put(self, move: Move) -> None:
        self._sql(
            "UPDATE moves SET number = $2, stage = $3, cell = $4"
            " WHERE tenant = $1 AND stage = 'erasing'",
            *move,
        )

    def changes(self, tenant: str, limit: int) -> dict[int, str]:
        rows = self._sql(
            "SELECT id, stream::text FROM changed_streams WHERE tenant = $1 ORDER BY id LIMIT $2",
            tenant,
            limit,
        )
        return dict(rows)

    def delete_changes(self, tenant: str, ids: Collection[int]) -> None:
        self._sql(
            "DELETE FROM changed_streams WHERE tenant = $1 AND id = ANY($2::bigint[])",
            tenant,
            list(ids),
        )

    def delete_all_changes(self, tenant: str) -> None:
        self._set_timeout(None)
        # The check and the deletion share a snapshot, which holds no note of a newer move.
        self._sql(
            """
            DELETE FROM changed_streams WHERE tenant = $1
                AND (SELECT stage FROM moves WHERE tenant = $1) = 'here'
            """,
            tenant,
        )
