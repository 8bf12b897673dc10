"""Brings the start of an outage in a tenant's new cell into line with its old one.

An idle cell hears from its schedulers only now and then. When they all stop, its outage so seems
to begin earlier, and would miss runs that fell due while the old cell was still being served.
"""

from domain.times import Duration, Instant
from infra.postgres.driver.sql import literals
from infra.postgres.session import PostgresSession

_LATEST = "SELECT max(renewed_at) FROM leases WHERE scheduler"


def read(session: PostgresSession) -> list[Instant]:
    """The schedulers' latest, and their last before each outage."""
    return [sign for (sign,) in session.sql(f"{_LATEST} UNION ALL SELECT began FROM outages")]


def adopt(session: PostgresSession, signs: list[Instant], lease: Duration) -> None:
    """Only those within a lease of the cell's own: beyond that, its schedulers were really gone."""
    session.sql(
        f"""
        WITH shortened AS (
            UPDATE outages SET began = sign FROM unnest($1::bigint[]) AS sign
            WHERE sign > began AND sign < least(ended, began + $2)
        )
        INSERT INTO leases (renewed_at, expires_at, scheduler, dead, node)
        SELECT sign, sign, true, true, 'move' FROM unnest($1) AS sign
        WHERE sign - ({_LATEST}) BETWEEN 1 AND $2
        """,
        literals(signs),
        lease,
    )
