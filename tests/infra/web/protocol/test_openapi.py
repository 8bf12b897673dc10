import re
import subprocess
import sys
from pathlib import Path

import falcon.inspect
import schemathesis

from infra.settings import Settings
from infra.web.app import application
from infra.web.backends import Backends
from infra.web.routes.table import ROUTES
from infra.web.schemas.jobs import JobDefinitionSchema
from tests.support.command import environment

ROOT = Path(__file__).parents[4]
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


def test_the_document_is_valid_and_has_every_route(node):
    document = node.api.get("/openapi.json").expect(200)
    assert document["openapi"].startswith("3.1")
    schemathesis.openapi.from_dict(document).validate()
    served = {
        (route.path, method.method.lower())
        for route in falcon.inspect.inspect_routes(application(Backends(Settings()), 100))
        for method in route.methods
        if not method.internal and method.method != "HEAD"
    }
    pages = {(route.path, "get") for route in ROUTES if not route.tag}
    described = {(path, method) for path, item in document["paths"].items() for method in item}
    assert described == served - pages
    assert not any(path.startswith("/v1/") for path, _ in pages)


def test_the_api_page_names_every_route_but_the_queries():
    text = (ROOT / "docs/api.md").read_text()
    for route in ROUTES:
        path = re.sub(r"{\w*id}", "{id}", route.path.replace("/v1/tenants/{tenant}/", "/"))
        assert route.tag in (None, "Queries") or f"`{route.method} {path}`" in text


def test_the_docs_page_needs_no_other_site(node):
    page = node.api.get("/docs")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    files = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page.body.decode())
    assert [node.api.get(path).status for path in files] == [200, 200, 200]


def test_schemathesis_finds_no_500_and_no_response_off_its_schema(cluster, tmp_path):
    # No scheduler ever works on these stores, so none of the URLs that it makes up is called.
    node = cluster.start("commands,queries,relay,projector")
    api = node.api.of("acme")
    api.put("/jobs/nightly", JobDefinitionSchema.example).expect(201)
    api.post("/jobs/nightly/trigger").expect(202)
    command = [Path(sys.executable).with_name("st"), "run", f"{node.url}/openapi.json"]
    command += ["--seed=1", "--max-examples=6", "--phases=examples,fuzzing", "--warnings=off"]
    command += ["--generation-database=none", "--suppress-health-check=all", f"--checks={CHECKS}"]
    hooks = {"SCHEMATHESIS_HOOKS": Path(__file__).with_name("schemathesis_hooks.py")}
    result = subprocess.run(
        command, cwd=tmp_path, env=environment(hooks), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-2000:]
    assert "Traceback" not in node.log
