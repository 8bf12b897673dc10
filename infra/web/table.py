"""Every route of the API."""

from infra.web.routes import Route

ROUTES: list[Route] = []
