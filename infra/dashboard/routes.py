"""The dashboard's page and files. They hold no tenant's data: the page asks the API for that."""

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
# With no Trusted Types policy allowed, the browser refuses every way to turn text into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)

routes = Routes(None, prefix="")


@routes.add("GET", "/", scope=None, answers={200: "text/html", 304: None})
async def get_dashboard(call: ApiRequest) -> ApiResponse:
    return await _answer(call, "index.html")


@routes.add(
    "GET", "/dashboard/{folder}/{file}", scope=None, answers={200: "text/javascript", 304: None}
)
async def get_dashboard_file(call: ApiRequest) -> ApiResponse:
    return await _answer(call, f"{call.path['folder']}/{call.path['file']}")


async def _answer(call: ApiRequest, name: str) -> ApiResponse:
    files = await asyncio.to_thread(_files)
    if name not in files:
        raise NotFound("there is no such file; the dashboard is at /")
    content = files[name]
    tag = f'"{sha256(content).hexdigest()[:16]}"'
    # Checked on every load, so that after an upgrade no old module meets a new one.
    headers = {"ETag": tag, "Cache-Control": "no-cache", "Content-Security-Policy": _POLICY}
    if tag in (call.request.get_header("If-None-Match") or ""):
        return ApiResponse(None, 304, headers)
    return ApiResponse(content, 200, headers, _TYPES[Path(name).suffix])


@cache
def _files() -> dict[str, bytes]:
    """A request's path is looked up here, and never reaches the file system."""
    return {
        path.relative_to(_FOLDER).as_posix(): path.read_bytes()
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
    }
