"""The OpenAPI document, and a page to read it on that needs no other site."""

import asyncio
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from domain.errors import NotFound
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes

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
_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline';"
    " frame-ancestors 'none'"
)
_FILES = {"swagger-ui.css": "text/css", "swagger-ui-bundle.js": "text/javascript"}

routes = Routes("Operations", prefix="")


@routes.add("GET", "/openapi.json", scope=None, answers={200: "application/json"})
async def get_openapi(call: ApiRequest) -> ApiResponse:
    """This document."""
    return ApiResponse(await asyncio.to_thread(_document))


@routes.add("GET", "/docs", scope=None, answers={200: "text/html"})
async def get_docs(call: ApiRequest) -> ApiResponse:
    """This document, as a page."""
    return ApiResponse(_PAGE, 200, {"Content-Security-Policy": _POLICY}, "text/html; charset=utf-8")


@routes.add("GET", "/docs/{file}", tag=None, scope=None, answers={200: "text/javascript"})
async def get_docs_file(call: ApiRequest) -> ApiResponse:
    name = call.path["file"]
    if name == "start.js":
        return ApiResponse(_START, content_type="text/javascript")
    if name not in _FILES:
        raise NotFound("there is no such file; the page is /docs")
    content = await asyncio.to_thread(_swagger_file, name)
    return ApiResponse(
        content, 200, {"Cache-Control": "max-age=3600"}, f"{_FILES[name]}; charset=utf-8"
    )


@cache
def _document() -> bytes:
    # Imported late: the table holds this module's routes, and few processes are ever asked.
    from infra.web.protocol.openapi import document
    from infra.web.routes.table import ROUTES

    return msgspec.json.encode(document(ROUTES))


def _swagger_file(name: str) -> bytes:
    # Found, not imported: the package's own code would bring in a template engine.
    path = distribution("swagger-ui-py").locate_file(f"swagger_ui/static/{name}")
    return Path(str(path)).read_bytes()
