"""Reads and locks runs in the tables `open_runs` and `dead_letters`. `run_rows.py` writes them."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import DecodeError

from commands.ports import STRETCH_LANE, Share
from domain.ids import first_run_id
from domain.job.job import Job
from domain.run.run import Run
from domain.times import MINUTE, SECOND, Instant
from infra.postgres.driver.sql import Sql, literals, texts, uuids
from infra.postgres.mapper import decode_run
from infra.postgres.moves.fence import SHUT_TENANTS
from infra.postgres.tables.heads import RANKS, Heads, lane_arrays
from infra.postgres.tables.run_rows import PARKED, STANDINGS_EXCEPT_NOTICES

log = logging.getLogger(__name__)

# Picks in the order of `Run.claim_order`.
# Nested loops stop at each LIMIT, so only the runs that are taken get locked.
_PICK = f"""
SELECT state FROM unnest($1, $2, $3::integer[], $4::bigint[], $5::bigint[])
    AS share (name, whose, quota, since, until), LATERAL (
    SELECT state FROM {RANKS} AS this, LATERAL (
        SELECT state FROM open_runs
        WHERE lane = name AND tenant = whose AND rank = this AND ready_at BETWEEN since AND until
        ORDER BY ready_at LIMIT quota {{}}
    ) AS of_rank LIMIT quota
) AS of_lane LIMIT $6
"""
_TO_REVIEW = f"""
SELECT state FROM open_runs WHERE review_at <= (SELECT now_ms()) AND ($2 OR NOT running)
    AND tenant <> ALL({SHUT_TENANTS})
ORDER BY review_at {{}} LIMIT $1
"""
# Postpones an unreadable run, so that every claim does not pick it first. This is rare enough to
# need no index.
_POSTPONE_UNREADABLE = f"""
UPDATE open_runs SET ready_at = now_ms() + {MINUTE}, review_at = review_at + {MINUTE}
WHERE id = ANY(ARRAY(SELECT id FROM open_runs WHERE state = $1 FOR UPDATE SKIP LOCKED))
"""
# Stretches share a standing with paused runs, and only a job's first 32 of these are read. A
# stretch behind more than that is not woken here, and becomes ready at its own time.
_WAKE_STRETCHES = f"""
UPDATE open_runs SET ready_at = now_ms() WHERE id = ANY(ARRAY(
    SELECT id FROM unnest($1::uuid[]) AS whose, LATERAL (
        SELECT id, lane, ready_at FROM open_runs WHERE job = whose AND standing = {PARKED}
        ORDER BY scheduled_at LIMIT 32
    ) AS parked WHERE lane = '{STRETCH_LANE}' AND ready_at > (SELECT now_ms())
))
RETURNING lane, tenant, ready_at
"""


class Runs:
    """Implements the port `Runs`. It returns no run of a tenant in `shut`."""

    def __init__(self, sql: Sql, shut: Collection[str]) -> None:
        self._sql = sql
        self._shut = shut

    def postpone_unreadable(self, ids: Collection[str]) -> None:
        log.error("the stored payloads of these runs cannot be read: %s", ", ".join(ids))
        self._sql(
            f"UPDATE open_runs SET ready_at = now_ms() + {MINUTE} WHERE id = ANY($1::uuid[])",
            uuids(ids),
        )

    def pick(self, shares: Sequence[Share], limit: int, *, lock: bool) -> list[Run]:
        lanes, *bounds = zip(*shares, strict=True)
        statement = _PICK.format("FOR UPDATE SKIP LOCKED" if lock else "")
        return self._runs(statement, *lane_arrays(lanes), *map(literals, bounds), limit)

    def read(self, ids: Collection[str]) -> list[Run]:
        if not ids:
            return []
        return self._runs("SELECT state FROM open_runs WHERE id = ANY($1::uuid[])", uuids(ids))

    def lock(self, ids: Collection[str], *, review_by: Instant | None = None) -> list[Run]:
        if not ids:
            return []
        return self._runs(
            """
            SELECT state FROM open_runs
            WHERE id = ANY($1::uuid[]) AND ($2::bigint IS NULL OR review_at <= $2) FOR UPDATE
            """,
            uuids(ids),
            review_by,
        )

    def lock_oldest_of(self, streams: Collection[str], limit: int) -> tuple[list[Run], set[str]]:
        if not streams:
            return [], set()
        rows = self._sql(
            """
            SELECT whose::text, state FROM unnest($1::uuid[]) AS whose, LATERAL (
                SELECT state FROM open_runs WHERE job = whose
                ORDER BY standing, scheduled_at LIMIT $2 FOR UPDATE
            ) AS oldest
            """,
            uuids(streams),
            limit,
        )
        counts = Counter(stream for stream, _ in rows)
        longer = {stream for stream, count in counts.items() if count == limit}
        return self.decoded(state for _, state in rows), longer

    def claimed_of(self, jobs: Collection[Job]) -> list[Run]:
        if not jobs:
            return []
        return self._runs(
            """
            SELECT state FROM unnest($1, $2::uuid[]) AS asked (whose, stream), LATERAL (
                SELECT state FROM open_runs
                WHERE running AND tenant = whose AND uuid_send(job) = uuid_send(stream) OFFSET 0
            ) AS claimed
            """,
            texts([job.tenant for job in jobs]),
            uuids([job.stream for job in jobs]),
        )

    def with_open_runs(self, streams: Collection[str]) -> set[str]:
        rows = self._sql(
            """
            SELECT whose::text FROM unnest($1::uuid[]) AS whose,
                LATERAL (SELECT FROM open_runs WHERE job = whose LIMIT 1) AS one
            """,
            uuids(streams),
        )
        return {stream for (stream,) in rows}

    def lock_oldest_per_standing(self, limits: Mapping[str, int]) -> tuple[list[Run], set[str]]:
        if not limits:
            return [], set()
        runs = self._runs(
            f"""
            SELECT state FROM unnest($1::uuid[], $2::integer[]) AS asked (whose, quota),
                {STANDINGS_EXCEPT_NOTICES} AS this, LATERAL (
                    SELECT state FROM open_runs WHERE job = whose AND standing = this
                    ORDER BY scheduled_at LIMIT quota FOR UPDATE
                ) AS line
            """,
            uuids(limits),
            literals(limits.values()),
        )
        counts = Counter(run.job_stream for run in runs)
        return runs, {stream for stream, count in counts.items() if count >= limits[stream]}

    def stretch_ids(self, tenant: str | None) -> dict[str, list[str]]:
        whose = "$1::text IS NULL" if tenant is None else "tenant = $1"
        ids: dict[str, list[str]] = {}
        for stream, id in self._sql(
            f"SELECT job::text, id::text FROM open_runs WHERE lane = '{STRETCH_LANE}' AND {whose}"
            f" AND tenant <> ALL({SHUT_TENANTS})",
            tenant,
        ):
            ids.setdefault(stream, []).append(id)
        return ids

    def defer_stretches(self, times: Mapping[str, Instant]) -> None:
        # Heads are only lower bounds, so putting work off needs no change to them.
        if times:
            self._sql(
                "UPDATE open_runs SET ready_at = ($2::bigint[])[array_position($1::uuid[], id)]"
                " WHERE id = ANY($1)",
                uuids(times),
                literals(times.values()),
            )

    def wake_stretches(self, streams: Collection[str]) -> None:
        if streams:
            Heads(self._sql).add(self._sql(_WAKE_STRETCHES, uuids(streams)))

    def count_by_second(self, start: Instant, end: Instant, limit: int) -> dict[Instant, int]:
        # A run's id begins with its scheduled time, so the primary key serves as an index on that.
        return dict(
            self._sql(
                f"""
                SELECT second, count(*) FROM (
                    SELECT scheduled_at / {SECOND} * {SECOND} AS second FROM open_runs
                    WHERE id >= $1::uuid AND id < $2::uuid ORDER BY id LIMIT $3
                ) AS staged GROUP BY second
                """,
                first_run_id(start),
                first_run_id(end),
                limit,
            )
        )

    def to_review(self, limit: int, *, running_too: bool) -> list[Run]:
        # Read the oldest and the newest, so that one tenant's many expired runs delay no others.
        runs = self._runs(_TO_REVIEW.format("ASC"), limit // 2, running_too)
        if len(runs) == limit // 2:
            runs += self._runs(_TO_REVIEW.format("DESC"), limit // 2, running_too)
        return runs

    def claimed_under(self, lease: int) -> list[Run]:
        return self._runs("SELECT state FROM open_runs WHERE running AND lease = $1", lease)

    def starting_after(self, tenant: str, after: Instant) -> list[Run]:
        # This is `domain.run.timing.is_claimed_ahead`: such an attempt starts at its `ready_at`.
        return self._runs(
            "SELECT state FROM open_runs WHERE running AND tenant = $1 AND ready_at > $2",
            tenant,
            after,
        )

    def renew(self, expiries: Mapping[str, Instant]) -> None:
        by_time: dict[Instant, list[str]] = {}
        for id, time in expiries.items():
            by_time.setdefault(time, []).append(id)
        for time, ids in by_time.items():
            self._sql(
                "UPDATE open_runs SET review_at = $2 WHERE id = ANY($1::uuid[])",
                uuids(ids),
                time,
            )

    def open_page(self, tenant: str | None, after: str, limit: int) -> list[Run]:
        return self._page("open_runs", tenant, after, limit)

    def dead_letter_page(self, tenant: str | None, after: str, limit: int) -> list[Run]:
        return self._page("dead_letters", tenant, after, limit)

    def _page(self, table: str, tenant: str | None, after: str, limit: int) -> list[Run]:
        whose = "$3::text IS NULL" if tenant is None else "tenant = $3"
        return self._runs(
            f"SELECT state FROM {table} WHERE id > $1::uuid AND {whose} ORDER BY id LIMIT $2",
            after,
            limit,
            tenant,
        )

    def _runs(self, statement: str, *params: object) -> list[Run]:
        return self.decoded([state for (state,) in self._sql(statement, *params)])

    def decoded(self, states: Iterable[bytes]) -> list[Run]:
        """Decodes runs. It leaves out those of shut tenants, and postpones any it cannot read."""
        runs = []
        for state in states:
            try:
                runs.append(decode_run(state))
            except DecodeError as error:
                log.error("a stored run cannot be read: %s", error)
                self._sql(_POSTPONE_UNREADABLE, state)
        return [run for run in runs if run.tenant not in self._shut] if self._shut else runs
