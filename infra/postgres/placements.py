"""Which cell has each tenant. The cell "main" keeps this, and each function takes its store."""

from collections.abc import Collection

from domain.errors import Unavailable
from infra.postgres.driver.sql import texts
from infra.postgres.store import PostgresStore


def find(main: PostgresStore, tenants: Collection[str]) -> dict[str, str]:
    with main.session() as session:
        return dict(
            session.sql(
                "SELECT tenant, cell FROM placements WHERE tenant = ANY($1)", texts(tenants)
            )
        )


def version(main: PostgresStore) -> tuple[int, int]:
    """A value that changes whenever a tenant is placed or moved."""
    with main.session() as session:
        ((tenants, moves),) = session.sql("SELECT count(*), coalesce(sum(move), 0) FROM placements")
    return tenants, moves


def next_turn(main: PostgresStore) -> int:
    """Counts up, so that the cells take new tenants in turn."""
    with main.session() as session:
        return int(session.sql("SELECT nextval('placement_turns')")[0][0])


def place(main: PostgresStore, tenant: str, cell: str) -> str:
    """Gives the tenant's cell, which is another if it had one already."""
    with main.session() as session:
        ((placed,),) = session.sql(
            """
            INSERT INTO placements (tenant, cell) VALUES ($1, $2)
            ON CONFLICT (tenant) DO UPDATE SET cell = placements.cell RETURNING cell
            """,
            tenant,
            cell,
        )
    return str(placed)


def record_move(main: PostgresStore, tenant: str, cell: str, number: int) -> None:
    with main.session() as session:
        session.sql(
            "UPDATE placements SET cell = $2, move = $3 WHERE tenant = $1 AND move < $3",
            tenant,
            cell,
            number,
        )


def page(main: PostgresStore, after: str, most: int) -> list[tuple[str, str]]:
    with main.session() as session:
        return session.sql(
            "SELECT tenant, cell FROM placements WHERE tenant > $1 ORDER BY tenant LIMIT $2",
            after,
            most,
        )


def require_every_cell(main: PostgresStore, known: Collection[str]) -> None:
    """For work on all tenants, which must not pass over some in silence."""
    with main.session() as session:
        lacking = session.sql(
            """
            SELECT name FROM cells WHERE name <> ALL($1)
                AND (SELECT true FROM placements WHERE cell = name LIMIT 1)
            """,
            texts(known),
        )
    if lacking:
        raise lacks(lacking[0][0], "some tenants are")


def lacks(cell: str, who_is: str) -> Unavailable:
    return Unavailable(
        f"{who_is} in the cell {cell!r}, which the settings here lack:"
        f" add {cell}=URL to TICKWELL_CELLS"
    )
