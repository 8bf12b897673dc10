"""Every route of the API, in the order of its documentation."""

from infra.dashboard import routes
from infra.web.protocol.route import Route
from infra.web.routes import (
    batch,
    docs,
    jobs,
    node,
    queries,
    runs,
    schedules,
    tenants,
    throttles,
    workers,
)

ROUTES: list[Route] = [
    *jobs.routes,
    *batch.routes,
    *runs.routes,
    *queries.routes,
    *workers.routes,
    *throttles.routes,
    *tenants.routes,
    *schedules.routes,
    *node.routes,
    *docs.routes,
    *routes.routes,
]
