"""The tables `leases`, `recalls` and `outages`."""

from collections.abc import Collection, Sequence

from commands.ports import Recall, Renewal
from domain.job_runs.catch_up import Outage, Present
from domain.times import Duration, Instant
from infra.postgres.driver.sql import Sql, literals, texts

_IS_LIVE = "NOT dead AND expires_at > now_ms()"
# Only the latest outages are kept. Runs that an older one missed have been dealt with by then.
_OUTAGES_KEPT = 100


class Leases:
    """Implements the port `Leases`. The column `released_to` holds the dispatch watermark."""

    def __init__(self, sql: Sql, lease: Duration) -> None:
        self._sql = sql
        self._lease = lease

    def present(self) -> Present:
        """Returns the time, the recorded outages, and the start of any outage still going on."""
        rows = self._sql(
            f"""
            SELECT now, silent_since, began, ended FROM (
                SELECT now_ms() AS now,
                    CASE WHEN NOT bool_or({_IS_LIVE}) THEN max(renewed_at) END AS silent_since
                FROM leases WHERE scheduler
            ) AS clock LEFT JOIN outages ON true
            """
        )
        now, silent_since = rows[0][:2]
        outages = tuple(Outage(began, ended) for _, _, began, ended in rows if ended is not None)
        return Present(now, outages, silent_since)

    def lock_outages(self) -> None:
        self._sql("LOCK TABLE outages IN EXCLUSIVE MODE")
        # Wait for renewals in progress, since any of them would show that there is no outage.
        self._sql("SELECT FROM leases WHERE scheduler AND NOT dead FOR SHARE")

    def add_outage(self, outage: Outage) -> None:
        self._sql(
            f"""
            WITH forgotten AS (
                DELETE FROM outages WHERE ended <= (
                    SELECT ended FROM outages ORDER BY ended DESC OFFSET {_OUTAGES_KEPT} LIMIT 1
                )
            )
            INSERT INTO outages (began, ended) VALUES ($1, $2) ON CONFLICT DO NOTHING
            """,
            outage.began,
            outage.ended,
        )

    def take(self, node: str, *, scheduler: bool) -> int:
        ((lease,),) = self._sql(
            """
            INSERT INTO leases (renewed_at, expires_at, scheduler, node)
            VALUES (now_ms(), now_ms() + $1, $2, $3) RETURNING id
            """,
            self._lease,
            scheduler,
            node,
        )
        return int(lease)

    def lock_if_live(self, lease: int) -> bool:
        # This lock blocks `reap` and `end`, but not the owner's own renewals.
        return bool(
            self._sql(f"SELECT 1 FROM leases WHERE id = $1 AND {_IS_LIVE} FOR KEY SHARE", lease)
        )

    def renew(self, lease: int, seen: Collection[int]) -> Renewal | None:
        rows = self._sql(
            f"""
            WITH seen AS (DELETE FROM recalls WHERE lease = $1 AND id = ANY($3::bigint[])),
            clock AS MATERIALIZED (SELECT now_ms() AS now)
            UPDATE leases
            SET renewed_at = now, expires_at = now + $2, released_to = greatest(released_to, now)
            FROM clock WHERE id = $1 AND {_IS_LIVE} RETURNING now
            """,
            lease,
            self._lease,
            literals(seen),
        )
        # Recalls are read by a second statement, whose newer snapshot includes those of any
        # transaction that the update had to wait for.
        return Renewal(rows[0][0], self.recalls(lease)) if rows else None

    def recalls(self, lease: int) -> dict[int, Recall]:
        rows = self._sql("SELECT id, token, reason FROM recalls WHERE lease = $1", lease)
        return {id: Recall(lease, token, reason) for id, token, reason in rows}

    def watermarks(self, leases: Collection[int], *, lock: bool) -> dict[int, Instant]:
        if not leases:
            return {}
        statement = "SELECT id, released_to FROM leases WHERE id = ANY($1::bigint[])"
        return dict(self._sql(statement + (" FOR SHARE" if lock else ""), literals(leases)))

    def recall(self, recalls: Sequence[Recall]) -> None:
        if recalls:
            leases, tokens, reasons = zip(*recalls, strict=True)
            self._sql(
                """
                INSERT INTO recalls (lease, token, reason)
                SELECT * FROM unnest($1::bigint[], $2, $3) AS recall (lease, token, reason)
                WHERE lease IN (SELECT id FROM leases)
                """,
                literals(leases),
                texts(tokens),
                texts(reasons),
            )

    def recall_calendar(self, stream: str, version: int) -> None:
        self._sql(
            "INSERT INTO recalls (lease, token, reason)"
            " SELECT id, $1, 'calendar' FROM leases WHERE NOT dead",
            f"{stream}/{version}",
        )

    def live_owners(self) -> dict[int, str]:
        """Returns the name of the process that owns each live lease."""
        return dict(self._sql(f"SELECT id, node FROM leases WHERE {_IS_LIVE}"))

    def advance_watermark(self, lease: int, until: Instant) -> bool:
        """Advances a dispatch watermark, to cover attempts that were sent from another cell.

        Returns False if the lease is dead.
        """
        return bool(
            self._sql(
                "UPDATE leases SET released_to = greatest(released_to, $2)"
                " WHERE id = $1 AND NOT dead RETURNING true",
                lease,
                until,
            )
        )

    def wait_for_claims(self) -> None:
        # Every claim holds a key-share lock on its lease until it commits.
        for (lease,) in self._sql(f"SELECT id FROM leases WHERE {_IS_LIVE}"):
            self._sql("SELECT FROM leases WHERE id = $1 FOR UPDATE", lease)

    def end(self, lease: int) -> None:
        self._sql(
            f"""
            UPDATE leases SET dead = true,
                renewed_at = CASE WHEN {_IS_LIVE} THEN now_ms() ELSE renewed_at END
            WHERE id = (SELECT id FROM leases WHERE id = $1 FOR UPDATE)
            """,
            lease,
        )

    def reap(self) -> tuple[int, dict[int, Instant]]:
        rows = self._sql(
            """
            WITH expired AS (
                UPDATE leases SET dead = true WHERE id = ANY(ARRAY(
                    SELECT id FROM leases WHERE NOT dead AND expires_at <= now_ms()
                    FOR UPDATE SKIP LOCKED
                ))
                RETURNING id, released_to
            )
            SELECT *, true FROM expired
            UNION ALL SELECT id, released_to, false FROM leases WHERE dead
            """
        )
        return sum(expired for _, _, expired in rows), {id: until for id, until, _ in rows}

    def delete(self, lease: int) -> None:
        self._sql(
            """
            WITH unread AS (DELETE FROM recalls WHERE lease = $1)
            DELETE FROM leases WHERE id = $1 AND (
                NOT scheduler OR renewed_at < (SELECT max(renewed_at) FROM leases WHERE scheduler)
            )
            """,
            lease,
        )
