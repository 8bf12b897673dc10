"""What an operator and its tools ask of a node."""

import asyncio

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from domain.errors import Unavailable
from infra import metrics
from infra.web.node import WRITE_SIDE_ROLES
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.base import Schema
from infra.web.schemas.fields import Choice

routes = Routes("Operations", prefix="")


class HealthSchema(Schema):
    status = Choice(("alive", "ready"), required=True)


class ReadinessQuery(Schema):
    role = Choice(
        ("commands", "queries", "any"),
        "Only whether it can serve this role's routes. `any` is either of the two.",
    )


class ClusterStatusSchema(Schema):
    """For people to read. Its shape may change between releases."""


@routes.add("GET", "/healthz", scope=None, answers={200: HealthSchema})
async def check_health(call: ApiRequest) -> ApiResponse:
    """Whether the node is alive. It asks no store."""
    return ApiResponse({"status": "alive"})


@routes.add("GET", "/readyz", scope=None, query=ReadinessQuery, answers={200: HealthSchema})
async def check_readiness(call: ApiRequest) -> ApiResponse:
    """Whether this node's roles can work.

    503 says why not: a store is away, its schema is too old, the scheduler's passes keep failing,
    or the node is shutting down.
    """
    if reasons := await call.node.why_not_ready(call.query.get("role")):
        raise Unavailable("; ".join(reasons))
    return ApiResponse({"status": "ready"})


@routes.add("GET", "/metrics", scope=None, answers={200: "text/plain"})
async def get_metrics(call: ApiRequest) -> ApiResponse:
    """This node's metrics, for Prometheus."""
    text = await asyncio.to_thread(metrics.exposition)
    return ApiResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


@routes.add(
    "GET",
    "/v1/status",
    scope="read",
    operator_only=True,
    roles=WRITE_SIDE_ROLES,
    answers={200: ClusterStatusSchema},
)
async def get_status(call: ApiRequest) -> ApiResponse:
    """The cluster's nodes, leases and backlog."""
    return ApiResponse(await call.node.writes.status())
