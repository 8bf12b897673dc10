"""The columns of `job_cursors` that say which jobs need a sweep, and how far each sweep has got.

A sweep reads a job's open runs in the order of the index `open_runs_of_job`. A run changes its
position there only when it is reconciled, so no out-of-date run can slip behind the sweep.
"""

from collections.abc import Collection, Mapping

from commands.ports import Sweep, SweepPosition
from domain.ids import FIRST_ID
from domain.run.run import Run
from infra.postgres.driver.sql import Sql, literals, uuids
from infra.postgres.moves.fence import SHUT_TENANTS
from infra.postgres.tables.runs import Runs

_IS_DUE = "sweep_at <= (SELECT now_ms())"
_REQUEST = "UPDATE job_cursors SET sweep_at = coalesce(sweep_at, now_ms())"
_RESTART = f"{_REQUEST}, sweep_standing = 0, sweep_scheduled_at = {-(2**62)}"
_RESTART += f", sweep_run = '{FIRST_ID}'"

_PAGES = """
SELECT cursors.job::text, page.* FROM job_cursors AS cursors, LATERAL (
    SELECT standing, scheduled_at, id::text, state FROM open_runs
    WHERE job = cursors.job AND (standing, scheduled_at) >= (sweep_standing, sweep_scheduled_at)
        AND (standing, scheduled_at, id) > (sweep_standing, sweep_scheduled_at, sweep_run)
    ORDER BY standing, scheduled_at, open_runs.id LIMIT $2 FOR UPDATE
) AS page
WHERE cursors.job = ANY($1::uuid[]) AND sweep_run IS NOT NULL
"""


class Sweeps:
    """Implements the port `Sweeps`."""

    def __init__(self, sql: Sql, runs: Runs) -> None:
        self._sql = sql
        self._runs = runs

    def request(self, streams: Collection[str], *, restart: bool) -> None:
        if streams:
            update = _RESTART if restart else _REQUEST
            self._sql(f"{update} WHERE job = ANY($1::uuid[])", uuids(streams))

    def request_for_all(self) -> None:
        """Starts a sweep from the beginning for every job that has an open run."""
        self._sql(f"{_RESTART} WHERE job = ANY(ARRAY(SELECT DISTINCT job FROM open_runs))")

    def next_tenant(self, after: str) -> str | None:
        rows = self._sql(
            f"""
            SELECT tenant FROM job_cursors
            WHERE tenant > $1 AND {_IS_DUE} AND tenant <> ALL({SHUT_TENANTS})
            ORDER BY tenant, sweep_at LIMIT 1
            """,
            after,
        )
        return rows[0][0] if rows else None

    def due(self, tenant: str, limit: int) -> dict[str, Sweep]:
        rows = self._sql(
            f"SELECT job::text, sweep_version FROM job_cursors WHERE tenant = $1 AND {_IS_DUE}"
            " ORDER BY sweep_at LIMIT $2",
            tenant,
            limit,
        )
        return {stream: Sweep(version) for stream, version in rows}

    def lock_pages(
        self, streams: Collection[str], limit: int
    ) -> tuple[list[Run], dict[str, SweepPosition]]:
        if not streams:
            return [], {}
        length = max(limit // len(streams), 1)
        rows = self._sql(_PAGES, uuids(streams), length)
        pages: dict[str, list[SweepPosition]] = {}
        for stream, standing, scheduled_at, id, _ in rows:
            pages.setdefault(stream, []).append(SweepPosition(standing, scheduled_at, id))
        ends = {stream: max(page) for stream, page in pages.items() if len(page) == length}
        return self._runs.decoded(row[-1] for row in rows), ends

    def store(self, sweeps: Mapping[str, Sweep]) -> None:
        if not sweeps:
            return
        positions = [sweep.position or (None, None, None) for sweep in sweeps.values()]
        self._sql(
            """
            UPDATE job_cursors SET (sweep_at, sweep_version, sweep_standing, sweep_scheduled_at,
                sweep_run) = (
                SELECT CASE WHEN NOT is_done THEN now_ms() END, version, standing, scheduled_at, run
                FROM unnest($1::uuid[], $2::boolean[], $3::integer[], $4::smallint[], $5::bigint[],
                    $6::uuid[]) AS new (whose, is_done, version, standing, scheduled_at, run)
                WHERE whose = job
            )
            WHERE job = ANY($1::uuid[])
            """,
            uuids(sweeps),
            literals([sweep.is_done for sweep in sweeps.values()]),
            literals([sweep.job_version for sweep in sweeps.values()]),
            *map(literals, zip(*positions, strict=True)),
        )
