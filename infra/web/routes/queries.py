"""The routes that query history. They read only ClickHouse, which lags by a second or so."""

from collections.abc import Callable
from typing import Any

from domain.errors import NotFound
from domain.ids import time_of
from domain.times import HOUR, SECOND, format_instant
from infra.web.protocol.route import ApiRequest, ApiResponse, Handler, Routes
from infra.web.schemas import queries as schemas
from infra.web.schemas.parameters import FreshQuery, PageQuery
from infra.web.serializers.changes import serialize_change
from infra.web.serializers.jobs import serialize_job_without_payload
from queries import jobs, queues, runs, stats, tenants, upcoming
from queries.context import QueryContext, Row
from queries.paging import Page

# A run that is not found may still be on its way to ClickHouse if its id's time is this recent.
_RECENT = 5 * SECOND

routes = Routes("Queries", roles={"queries"})
operator_routes = Routes("Tenants", roles={"queries"}, prefix="/v1")


def _get(
    path: str, query: Any, response: Any, *, all_tenants: bool = False
) -> Callable[[Handler], Handler]:
    """Returns the decorator that registers a query's route."""
    return routes.add(
        "GET", path, scope="read", query=query, responses={200: response}, all_tenants=all_tenants
    )


@_get("/jobs", schemas.JobsQuery, schemas.JOB_LIST, all_tenants=True)
async def list_jobs(request: ApiRequest) -> ApiResponse:
    """List jobs in order of their ids, each with its newest run and its health."""
    wanted = jobs.JobFilter(**_filters(request))

    def ask(context: QueryContext, limit: int, cursor: str | None) -> Page[Row]:
        found = jobs.list_jobs(context, wanted, limit, cursor)
        items = [
            serialize_job_without_payload(each.job, each.job.next_run_at(context.now))
            | {"last_run": each.last_run, "health": each.health}
            for each in found.items
        ]
        return Page(items, found.next_cursor)

    return await _list(request, ask)


@_get("/runs", schemas.RunsQuery, schemas.RUN_LIST, all_tenants=True)
async def list_runs(request: ApiRequest) -> ApiResponse:
    """List runs whose time has come, newest first."""
    wanted = runs.RunFilter(**_filters(request))
    return await _list(request, lambda context, *paging: runs.list_runs(context, wanted, *paging))


@_get("/jobs/{job_id}/runs", schemas.JobRunsQuery, schemas.RUN_LIST)
async def list_job_runs(request: ApiRequest) -> ApiResponse:
    """List a job's runs, newest first. They stay when the job is deleted."""
    wanted = runs.RunFilter(request.path["job_id"], **_filters(request))
    return await _list(request, lambda context, *paging: runs.list_runs(context, wanted, *paging))


@_get("/runs/{run_id}", FreshQuery, schemas.RunWithAttemptsSchema)
async def get_run(request: ApiRequest) -> ApiResponse:
    """Get a run with its attempts. One from the last few seconds is waited for."""
    run_id, fresh = request.path["run_id"], request.query.get("fresh", False)

    def ask(context: QueryContext) -> Row | None:
        return runs.get_run(context, run_id)

    found = await request.backends.reads.ask(request.tenant, ask, fresh=fresh)
    on_its_way = found.as_of - _RECENT < time_of(run_id) < found.now + _RECENT
    if found.result is None and on_its_way and not fresh:
        found = await request.backends.reads.ask(request.tenant, ask, fresh=True)
    if found.result is None:
        raise NotFound(f"there is no run {run_id}")
    return ApiResponse(found.result)


@_get("/upcoming", schemas.UpcomingQuery, schemas.UPCOMING_LIST, all_tenants=True)
async def list_upcoming(request: ApiRequest) -> ApiResponse:
    """List the coming occurrences of all active jobs, soonest first."""
    return await _upcoming(request, None)


@_get("/jobs/{job_id}/upcoming", schemas.UpcomingQuery, schemas.UPCOMING_LIST)
async def list_job_upcoming(request: ApiRequest) -> ApiResponse:
    """List a job's coming occurrences. A job that is not active has none."""
    return await _upcoming(request, request.path["job_id"])


@_get("/jobs/{job_id}/changes", PageQuery, schemas.CHANGE_LIST)
async def list_changes(request: ApiRequest) -> ApiResponse:
    """List a job's versions, newest first, each with what changed."""

    def ask(context: QueryContext, limit: int, cursor: str | None) -> Page[Row]:
        found = jobs.list_versions(context, request.path["job_id"], limit, cursor)
        return Page([serialize_change(version) for version in found.items], found.next_cursor)

    return await _list(request, ask)


@_get("/stats", schemas.StatsQuery, schemas.BUCKET_LIST, all_tenants=True)
async def list_stats(request: ApiRequest) -> ApiResponse:
    """Count runs by status, with percentiles of lateness and duration, for each bucket of time.

    Oldest first. A bucket with no runs is left out.
    """
    job_id, start, end = (request.query.get(name) for name in ("job_id", "start", "end"))
    bucket = request.query.get("bucket", HOUR)
    return await _list(
        request,
        lambda context, *paging: stats.list_stats(context, job_id, start, end, bucket, *paging),
    )


@_get("/queues", PageQuery, schemas.QUEUE_LIST, all_tenants=True)
async def list_queues(request: ApiRequest) -> ApiResponse:
    """List the queues that have open runs or workers, with what waits and what runs."""
    return await _list(request, queues.list_queues)


@operator_routes.add(
    "GET",
    "/tenants",
    scope="read",
    operator_only=True,
    query=PageQuery,
    responses={200: schemas.TENANT_LIST},
)
async def list_tenants(request: ApiRequest) -> ApiResponse:
    """List the tenants that have had a job, by name, with their runs of the last day."""
    return await _list(request, tenants.list_tenants)


async def _upcoming(request: ApiRequest, job_id: str | None) -> ApiResponse:
    until = request.query.get("until")
    return await _list(
        request, lambda context, *paging: upcoming.list_upcoming(context, job_id, until, *paging)
    )


async def _list(
    request: ApiRequest, query: Callable[[QueryContext, int, str | None], Page[Row]]
) -> ApiResponse:
    """Runs a paged query with the request's `limit`, `cursor` and `fresh`, and returns the page."""
    found = await request.backends.reads.ask(
        request.tenant_or_all,
        lambda context: query(context, request.query["limit"], request.query.get("cursor")),
        fresh=request.query.get("fresh", False),
    )
    page = found.result
    return ApiResponse(
        {"items": page.items, "next_cursor": page.next_cursor, "as_of": format_instant(found.as_of)}
    )


def _filters(request: ApiRequest) -> dict[str, Any]:
    paging = ("limit", "cursor", "fresh")
    return {name: value for name, value in request.query.items() if name not in paging}
