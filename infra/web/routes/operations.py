"""The routes for operators and their tools: health, readiness, metrics and status."""

import asyncio

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from domain.errors import Unavailable
from infra import metrics
from infra.web.backends import WRITE_SIDE_ROLES
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.operations import ClusterStatusSchema, HealthSchema, ReadinessQuery

routes = Routes("Operations", prefix="")


@routes.add("GET", "/healthz", scope=None, responses={200: HealthSchema})
async def check_health(request: ApiRequest) -> ApiResponse:
    """Whether the node is alive. It asks no store."""
    return ApiResponse({"status": "alive"})


@routes.add("GET", "/readyz", scope=None, query=ReadinessQuery, responses={200: HealthSchema})
async def check_readiness(request: ApiRequest) -> ApiResponse:
    """Whether this node's roles can work.

    503 says why not: a store is unavailable, its schema is too old, the scheduler's passes keep
    failing, or the node is shutting down.
    """
    if reasons := await request.backends.why_not_ready(request.query.get("role")):
        raise Unavailable("; ".join(reasons))
    return ApiResponse({"status": "ready"})


@routes.add("GET", "/metrics", scope=None, responses={200: "text/plain"})
async def get_metrics(request: ApiRequest) -> ApiResponse:
    """This node's metrics, for Prometheus."""
    text = await asyncio.to_thread(metrics.exposition)
    return ApiResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


@routes.add(
    "GET",
    "/v1/status",
    scope="read",
    operator_only=True,
    roles=WRITE_SIDE_ROLES,
    responses={200: ClusterStatusSchema},
)
async def get_status(request: ApiRequest) -> ApiResponse:
    """The cluster's nodes, leases and backlog."""
    return ApiResponse(await request.backends.writes.status())
