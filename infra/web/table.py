"""Every route of the API, in the order of its documentation."""

from infra.web import (
    batch_routes,
    dashboard_routes,
    docs_routes,
    job_routes,
    node_routes,
    query_routes,
    run_routes,
    schedule_routes,
    tenant_routes,
    throttle_routes,
    worker_routes,
)
from infra.web.routes import Route

ROUTES: list[Route] = [
    *job_routes.routes,
    *batch_routes.routes,
    *run_routes.routes,
    *query_routes.routes,
    *worker_routes.routes,
    *throttle_routes.routes,
    *tenant_routes.routes,
    *schedule_routes.routes,
    *node_routes.routes,
    *docs_routes.routes,
    *dashboard_routes.routes,
]
