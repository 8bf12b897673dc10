"""Ties a database to its cell. `migrate` stores the name, and each new connection checks it."""

import psycopg

from domain.errors import Unavailable
from infra.postgres.driver.connection import connect, unavailable


def set_name(connection: psycopg.Connection, cell: str) -> None:
    """Stores the cell's name if the database has none, and otherwise checks it."""
    connection.execute("INSERT INTO this_cell (name) VALUES (%s) ON CONFLICT DO NOTHING", [cell])
    check_name(connection, cell)


def check_name(connection: psycopg.Connection, cell: str) -> None:
    """Raises `Unavailable` if the database belongs to another cell."""
    (name,) = connection.execute("SELECT name FROM this_cell").fetchall()[0]
    if name != cell:
        raise Unavailable(
            f"the URL of the cell {cell!r} leads to the database of the cell {name!r}:"
            " correct TICKWELL_POSTGRES_URL or TICKWELL_CELLS"
        )


def enrol(main_url: str, cell: str, url: str) -> None:
    """Registers a cell's database with the main cell.

    Raises `Unavailable` if the cell already has tenants in a different database.
    """
    try:
        with connect(url) as connection:
            (id,) = connection.execute("SELECT id FROM this_cell").fetchall()[0]
        with connect(main_url) as main:
            enrolled = main.execute(
                """
                INSERT INTO cells (name, id) VALUES (%s, %s)
                ON CONFLICT (name) DO UPDATE SET id = excluded.id
                WHERE cells.id = excluded.id
                    OR NOT EXISTS (SELECT FROM placements WHERE cell = cells.name)
                """,
                [cell, id],
            ).rowcount
    except psycopg.OperationalError as error:
        raise unavailable(error) from error
    if not enrolled:
        raise Unavailable(
            f"the cell {cell!r} has tenants, and its URL does not lead to the database that holds"
            " them: correct TICKWELL_CELLS, or restore that database"
        )
