"""The table `placements`, which only the main cell uses."""

from collections.abc import Collection

from commands.moves.ports import Move
from infra.postgres.driver.sql import Sql, texts


class Placements:
    """The list of which cell has each tenant."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def find(self, tenants: Collection[str]) -> dict[str, str]:
        return dict(
            self._sql("SELECT tenant, cell FROM placements WHERE tenant = ANY($1)", texts(tenants))
        )

    def page(self, after: str, limit: int) -> list[tuple[str, str]]:
        return self._sql(
            "SELECT tenant, cell FROM placements WHERE tenant > $1 ORDER BY tenant LIMIT $2",
            after,
            limit,
        )

    def version(self) -> tuple[int, int]:
        ((tenants, moves),) = self._sql("SELECT count(*), coalesce(sum(move), 0) FROM placements")
        return tenants, moves

    def next_number(self) -> int:
        return int(self._sql("SELECT nextval('placement_turns')")[0][0])

    def add(self, tenant: str, cell: str) -> str:
        ((placed,),) = self._sql(
            """
            INSERT INTO placements (tenant, cell) VALUES ($1, $2)
            ON CONFLICT (tenant) DO UPDATE SET cell = placements.cell RETURNING cell
            """,
            tenant,
            cell,
        )
        return str(placed)

    def record_move(self, move: Move) -> None:
        self._sql(
            "UPDATE placements SET cell = $2, move = $3 WHERE tenant = $1 AND move < $3",
            move.tenant,
            move.cell,
            move.number,
        )

    def occupied_cells(self, excluded_cells: Collection[str]) -> list[str]:
        rows = self._sql(
            """
            SELECT name FROM cells WHERE name <> ALL($1)
                AND (SELECT true FROM placements WHERE cell = name LIMIT 1)
            """,
            texts(excluded_cells),
        )
        return [name for (name,) in rows]
