"""The statements that prepare a cell's heads, reviews and outages for a tenant that opens there."""

from collections.abc import Sequence

from commands.ports import PLAN_LANE
from domain.times import Duration, Instant
from infra.postgres.driver.sql import Sql, literals
from infra.postgres.tables.heads import Heads

_LATEST_RENEWAL = "SELECT max(renewed_at) FROM leases WHERE scheduler"


class Handover:
    """Restores, in the cell where a tenant opens, the state that is not copied with its rows."""

    def __init__(self, sql: Sql, heads: Heads, lease: Duration) -> None:
        self._sql = sql
        self._heads = heads
        self._lease = lease

    def add_heads(self, tenant: str) -> None:
        ready = self._sql(
            """
            SELECT lane, $1::text, min(ready_at) FROM open_runs
            WHERE lane IS NOT NULL AND NOT running AND tenant = $1 GROUP BY lane
            UNION ALL SELECT $2, $1, min(plan_at) FROM job_cursors WHERE tenant = $1
            """,
            tenant,
            PLAN_LANE,
        )
        self._heads.add(ready)

    def extend_reviews(self, tenant: str) -> None:
        self._sql(
            """
            UPDATE open_runs SET review_at = now_ms() + $2
            WHERE running AND tenant = $1 AND review_at < now_ms() + $2
            """,
            tenant,
            self._lease,
        )

    def scheduler_renewals(self) -> list[Instant]:
        return [at for (at,) in self._sql(f"{_LATEST_RENEWAL} UNION ALL SELECT began FROM outages")]

    def adopt_scheduler_renewals(self, renewals: Sequence[Instant]) -> None:
        # An outage on record is shortened. For one that is not over yet, a dead lease carries the
        # renewal until the first scheduler returns and records the outage.
        self._sql(
            f"""
            WITH shortened AS (
                UPDATE outages SET began = renewal FROM unnest($1::bigint[]) AS renewal
                WHERE renewal > began AND renewal < least(ended, began + $2)
            )
            INSERT INTO leases (renewed_at, expires_at, scheduler, dead, node)
            SELECT renewal, renewal, true, true, 'move' FROM unnest($1) AS renewal
            WHERE renewal - ({_LATEST_RENEWAL}) BETWEEN 1 AND $2
            """,
            literals(renewals),
            self._lease,
        )
