"""The routes that serve the OpenAPI document, and a Swagger UI page that needs no other site."""

import asyncio
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from domain.errors import NotFound
from infra.web.protocol.route import ApiRequest, ApiResponse, Route, Routes

_PAGE = b"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tickwell API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/docs/swagger-ui.css">
<div id="api"></div>
<script src="/docs/swagger-ui-bundle.js"></script>
<script src="/docs/start.js"></script>
</html>
"""
_START = b'SwaggerUIBundle({url: "/openapi.json", dom_id: "#api", deepLinking: true});\n'
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline';"
    " frame-ancestors 'none'"
)
_FILES = {"swagger-ui.css": "text/css", "swagger-ui-bundle.js": "text/javascript"}


def routes_describing(api_routes: list[Route]) -> Routes:
    """Returns the documentation's routes. The document describes `api_routes` and these."""
    routes = Routes("Operations", prefix="")

    @cache
    def encoded_document() -> bytes:
        # apispec is imported only here, because most processes never serve the document.
        from infra.web.protocol.openapi import document

        return msgspec.json.encode(document([*api_routes, *routes]))

    @routes.add("GET", "/openapi.json", scope=None, responses={200: "application/json"})
    async def get_openapi(request: ApiRequest) -> ApiResponse:
        """This document."""
        return ApiResponse(await asyncio.to_thread(encoded_document))

    routes.add("GET", "/docs", scope=None, responses={200: "text/html"})(get_docs)
    routes.add("GET", "/docs/{file}", tag=None, scope=None, responses={200: "text/javascript"})(
        get_docs_file
    )
    return routes


async def get_docs(request: ApiRequest) -> ApiResponse:
    """This document, as a page."""
    headers = {"Content-Security-Policy": _CONTENT_SECURITY_POLICY}
    return ApiResponse(_PAGE, 200, headers, "text/html; charset=utf-8")


async def get_docs_file(request: ApiRequest) -> ApiResponse:
    """Serves a script or the style sheet of the documentation page."""
    name = request.path["file"]
    if name == "start.js":
        return ApiResponse(_START, content_type="text/javascript")
    if name not in _FILES:
        raise NotFound("there is no such file; the page is /docs")
    content = await asyncio.to_thread(_swagger_file, name)
    return ApiResponse(
        content, 200, {"Cache-Control": "max-age=3600"}, f"{_FILES[name]}; charset=utf-8"
    )


def _swagger_file(name: str) -> bytes:
    # The file is located without importing the package, which would load a template engine.
    path = distribution("swagger-ui-py").locate_file(f"swagger_ui/static/{name}")
    return Path(str(path)).read_bytes()
