"""The list of every route that a node serves, in the order of the OpenAPI document."""

from infra.dashboard import routes as dashboard
from infra.web.protocol.route import Route
from infra.web.routes import (
    batch,
    calendars,
    docs,
    jobs,
    operations,
    queries,
    runs,
    schedules,
    tenants,
    throttles,
    versions,
    workers,
)

_API: list[Route] = [
    *jobs.routes,
    *versions.routes,
    *batch.routes,
    *runs.routes,
    *queries.routes,
    *workers.routes,
    *throttles.routes,
    *calendars.routes,
    *tenants.routes,
    *queries.operator_routes,
    *schedules.routes,
    *schedules.tenant_routes,
    *operations.routes,
]
ROUTES: list[Route] = [*_API, *docs.routes_describing(_API), *dashboard.routes]
