"""The routes that serve the dashboard's files. The page gets all tenant data from the API."""

import asyncio
from functools import cache
from hashlib import sha256
from pathlib import Path

from domain.errors import NotFound
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".svg": "image/svg+xml",
}
# The policy allows no Trusted Types policy, so the browser blocks every way to parse text as HTML.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)

routes = Routes(None, prefix="")


@routes.add("GET", "/", scope=None, responses={200: "text/html", 304: None})
async def get_dashboard(request: ApiRequest) -> ApiResponse:
    return await _file_response(request, "index.html")


@routes.add(
    "GET", "/dashboard/{folder}/{file}", scope=None, responses={200: "text/javascript", 304: None}
)
async def get_dashboard_file(request: ApiRequest) -> ApiResponse:
    return await _file_response(request, f"{request.path['folder']}/{request.path['file']}")


async def _file_response(request: ApiRequest, name: str) -> ApiResponse:
    files = await asyncio.to_thread(_files)
    if name not in files:
        raise NotFound("there is no such file; the dashboard is at /")
    content = files[name]
    tag = f'"{sha256(content).hexdigest()[:16]}"'
    # The browser revalidates on every load, so that an upgrade never mixes old and new modules.
    headers = {
        "ETag": tag,
        "Cache-Control": "no-cache",
        "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    }
    if tag in (request.http.get_header("If-None-Match") or ""):
        return ApiResponse(None, 304, headers)
    return ApiResponse(content, 200, headers, _TYPES[Path(name).suffix])


@cache
def _files() -> dict[str, bytes]:
    """Returns every file's content by its path, so that no request's path reaches the disk."""
    return {
        path.relative_to(_FOLDER).as_posix(): path.read_bytes()
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
    }
