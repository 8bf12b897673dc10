import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from infra.web.routes.table import ROUTES
from tests.support.key_server import published, serving_keys
from tests.support.stores import fresh_name

SECRET = "a secret that is long enough for HS256 and even for HS512, being 64 bytes"
JOB = {"schedule": {"cron": "0 2 1 1 *"}, "target": {"type": "queue", "queue": "q"}}
TENANT_ROUTES = [route for route in ROUTES if "{tenant}" in route.path]
RSA_KEY = rsa.generate_private_key(65537, 2048)


def bearer(tenant, key=SECRET, algorithm="HS256", kid=None, **claims):
    claims = {"tenant": tenant, "aud": "tickwell", "iss": "idp", **claims}
    return {"Authorization": f"Bearer {jwt.encode(claims, key, algorithm, kid and {'kid': kid})}"}


@pytest.fixture(scope="module")
def key_server():
    with serving_keys(published(RSA_KEY, "first")) as server:
        yield server


@pytest.fixture(scope="module")
def guarded(web_cluster, key_server):
    node = web_cluster.start(env={"TICKWELL_TOKEN_SECRET": SECRET, **key_server.env})
    yield node
    node.kill()


def send(node, route, tenant, headers, job_id="none", run_id=None, token="none"):
    """Requests the route, with a valid body that names the given job, run and attempt token."""
    run_id = run_id or "00000000-0000-0000-0000-000000000000"
    bodies = {
        "JobDefinitionSchema": JOB,
        "JobPatchSchema": {"priority": "low"},
        "JobBatchSchema": {"jobs": [{**JOB, "id": job_id}]},
        "JobFilterSchema": {"ids": [job_id]},
        "PauseFilterSchema": {"ids": [job_id]},
        "PauseSchema": {"note": "upgrade"},
        "TriggerSchema": {"payload": 1},
        "RunFilterSchema": {"job_id": job_id},
        "BackfillSchema": {"from": "2015-01-01T00:00:00Z", "to": "2016-01-01T00:00:00Z"},
        "LeaseRequestSchema": {"wait_seconds": 0},
        "HeartbeatsSchema": {"tokens": [token]},
        "ReportsSchema": {"reports": [{"token": token, "outcome": "failed"}]},
        "LimitsSchema": {"max_in_flight": 0},
        "ThrottleLimitsSchema": {"max_in_flight": 0},
        "ClosedDaysSchema": {"closed_weekdays": ["MON"]},
        "PreviewRequestSchema": {"schedule": JOB["schedule"]},
        "SigningSecretSchema": {},
        "RestoreSchema": {"version": 1},
    }
    path = route.path.format(
        tenant=tenant, job_id=job_id, run_id=run_id, queue="q", name="partner", version=1
    )
    body = bodies[route.body.__name__] if route.body else None
    return node.api.request(route.method, path, body, headers=headers)


def test_only_these_routes_need_no_token():
    assert {route.path for route in ROUTES if route.scope is None and route.tag} == {
        "/v1/schedules/preview",
        "/healthz",
        "/readyz",
        "/metrics",
        "/openapi.json",
        "/docs",
    }
    assert all(route.scope for route in TENANT_ROUTES)
    reads = [route for route in ROUTES if route.scope == "read"]
    assert all(route.method == "GET" or route.path.endswith("/preview") for route in reads)


@pytest.mark.parametrize(
    "route", [route for route in ROUTES if route.scope], ids=lambda route: route.handler.__name__
)
def test_every_route_needs_its_tenants_token_and_its_scope(guarded, route, tenant):
    def status(path_tenant, headers):
        return send(guarded, route, path_tenant, headers).status

    other_scopes = " ".join({"read", "write", "work", "openid"} - {route.scope})
    assert status(tenant, {}) == 401
    assert status(tenant, bearer("another")) == 403
    assert status("-", bearer(tenant)) == status("-", bearer("-")) == 403
    assert status(tenant, bearer("*", scope=other_scopes)) == 403
    assert (status(tenant, bearer(tenant, scope=route.scope)) == 403) is route.operator_only
    assert status(tenant, bearer("*", scope=[route.scope])) in (*route.responses, 404)
    if "{tenant}" in route.path:
        expected = route.responses if route.all_tenants else [422]
        assert status("-", bearer("*")) in expected


def test_no_route_lets_a_tenant_read_or_change_anothers_things(guarded, tenant):
    owner = guarded.api.of(tenant, **bearer(tenant))
    owner.put("/throttles/partner", {"max_in_flight": 9}).expect(201)
    owner.put("/calendars/partner", {"closed_weekdays": ["SUN"]}).expect(201)
    owner.put("/jobs/theirs", {**JOB, "retry": {"max_attempts": 1}}).expect(201)
    for _ in range(2):
        owner.post("/jobs/theirs/trigger").expect(202)
    running, dead = (owner.post("/queues/q/leases", {"lease_seconds": 600}).json for _ in range(2))
    [running], [dead] = running["runs"], dead["runs"]
    owner.post("/reports", {"reports": [{"token": dead["token"], "outcome": "failed"}]}).expect(200)
    owner.post("/jobs/theirs/trigger").expect(202)

    def state():
        runs = owner.get("/runs", fresh=True).expect(200)["items"]
        return runs, [
            owner.get(path).json
            for path in (
                "/jobs/theirs",
                "/limits",
                "/signing-secret",
                "/throttles/partner",
                "/calendars/partner",
            )
        ]

    before = state()
    assert sorted(run["status"] for run in before[0]) == ["failed", "running", "waiting"]
    for route in TENANT_ROUTES:
        run_id = (dead if route.path.endswith("retry") else running)["run_id"]
        stranger, innocent = fresh_name(), fresh_name()
        theirs = send(
            guarded, route, stranger, bearer(stranger), "theirs", run_id, running["token"]
        )
        absent = send(guarded, route, innocent, bearer(innocent))
        assert theirs.status == absent.status != 422, route.path
        assert tenant.encode() not in theirs.body, route.path
        if theirs.status < 300 and route.handler.__name__ not in ("put_job", "write_jobs"):
            said = theirs.body.replace(running["token"].encode(), b"none")
            assert b"theirs" not in said, route.path
            assert (
                route.method == "GET"
                or route.path.endswith(("jobs", "secret", "{name}"))
                or (said == absent.body)
            ), route.path
    assert state() == before


def test_each_change_names_the_subject_of_its_token(guarded, tenant):
    def api(subject):
        return guarded.api.of(tenant, **bearer(tenant, sub=subject))

    api("put").put("/jobs/a", JOB).expect(201)
    api("patch").patch("/jobs/a", {"priority": "low"}).expect(200)
    api("batch").post("/batch/jobs", {"jobs": [{**JOB, "id": "a"}]}).expect(200)
    api("\ud800" + "x" * 300).post("/jobs/a/pause").expect(200)
    api(7).post("/batch/jobs/resume", {"all": True}).expect(202)
    api(None).delete("/jobs/a").expect(204)
    api("restore").post("/jobs/a/restore", {"version": 1}).expect(200)
    api(["no", "text"]).post("/jobs/a/resume").expect(200)
    changes = api(None).get("/jobs/a/changes", fresh=True).json["items"]
    expected = ["put", "patch", "batch", "?" + "x" * 254, "7", None, "restore", None]
    assert [change["by"] for change in reversed(changes)] == expected


def test_the_operators_fleet_serves_every_tenant(guarded, tenant):
    job = {"schedule": {"delay_seconds": 0}, "target": {"type": "queue", "queue": tenant}}
    guarded.api.of(tenant, **bearer(tenant)).post("/jobs", job).expect(201)
    fleet = guarded.api.of("-", **bearer("*", scope="work"))
    [run] = fleet.post(f"/queues/{tenant}/leases").expect(200)["runs"]
    assert run["tenant"] == tenant
    report = {"reports": [{"token": run["token"], "outcome": "succeeded"}]}
    assert fleet.post("/reports", report).json["results"][0]["result"] == "recorded"


REFUSED = {
    "another secret": bearer("t", SECRET[::-1]),
    "no signature": bearer("t", None, "none"),
    "another algorithm": bearer("t", SECRET, "HS512"),
    "a published key's name on another key": bearer(
        "t", ec.generate_private_key(ec.SECP256R1()), "ES256", "first"
    ),
    "expired": bearer("t", exp=1),
    "not yet valid": bearer("t", nbf=2**40),
    "an odd expiry": bearer("t", exp=[]),
    "another audience": bearer("t", aud="billing"),
    "another issuer": bearer("t", iss="elsewhere"),
    "no tenant": bearer(None),
    "a list of tenants": bearer(["t", "u"]),
    "an odd scope": bearer("t", scope=7),
    "not a token": {"Authorization": "Bearer é.é.é"},
    "another scheme": {"Authorization": "Basic dDp0"},
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_token_that_does_not_hold_is_refused(guarded, case):
    response = guarded.api.of("t", **REFUSED[case]).get("/limits")
    assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_token_in_use_stops_working_when_it_expires(guarded, wait_until):
    api = guarded.api.of("t", **bearer("t", exp=int(time.time())))
    wait_until(lambda: api.get("/limits").status == 401, timeout=30)


def test_a_new_key_is_fetched_but_unknown_names_cause_no_flood(guarded, key_server, wait_until):
    def status(key, algorithm, kid):
        headers = bearer("t", key, algorithm, kid, scope="read")
        return guarded.api.of("t", **headers).get("/limits").status

    assert status(RSA_KEY, "RS256", "first") == 200
    new, fetches, start = ec.generate_private_key(ec.SECP256R1()), key_server.fetches, time.time()
    assert {status(new, "ES256", f"unknown-{n}") for n in range(20)} == {401}
    assert key_server.fetches - fetches <= 1 + (time.time() - start) / 2
    key_server.keys.append(published(new, "second"))
    wait_until(lambda: status(new, "ES256", "second") == 200)


def test_the_last_keys_stand_while_the_key_server_is_unavailable(
    web_cluster, key_server, wait_until
):
    def status(kid="first", **claims):
        headers = bearer("t", RSA_KEY, "RS256", kid, scope="read", **claims)
        return node.api.of("t", **headers).get("/limits").status

    node = web_cluster.start("commands", key_server.env)
    keys, key_server.keys = key_server.keys, None
    try:
        assert status() == 503
        key_server.keys = keys
        wait_until(lambda: status() == 200)
        key_server.keys, fetches = None, key_server.fetches
        wait_until(lambda: status("unknown") == 401 and key_server.fetches > fetches)
        assert status(sub="not remembered") == 200
        assert node.api.of("t", **bearer("t", kid="first")).get("/limits").status == 401
    finally:
        key_server.keys = keys
        node.kill()


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {"Host": "localhost:1"}, 200),
        ("GET", {"Host": "[::1]:1"}, 200),
        ("GET", {"Host": "rebound.example"}, 403),
        ("GET", {"Host": "127.0.0.1.example"}, 403),
        ("GET", {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ("PUT", {"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ("PUT", {"Origin": "null"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("PUT", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_a_node_without_tokens_refuses_other_sites_and_names(api, method, headers, status):
    api.request(method, "/limits", headers=headers).expect(status)


@pytest.mark.parametrize(
    "header", ["Forwarded", "X-Forwarded-For", "x-forwarded-proto", "Via", "X-Real-IP"]
)
def test_a_node_without_tokens_refuses_what_comes_through_a_proxy(api, header):
    detail = api.get("/limits", headers={header: "x"}).expect(403)["detail"]
    assert all(name in detail for name in ("TOKEN_SECRET", "JWKS_URL", "TRUST_PROXY"))


def test_a_published_token_with_scp_read_only_reads(guarded, tenant):
    api = guarded.api.of(tenant, **bearer(tenant, RSA_KEY, "RS256", "first", scp="read"))
    api.get("/limits").expect(200)
    api.delete("/jobs/a").expect(403)
    api.get("/signing-secret").expect(403)


@pytest.fixture(scope="module")
def behind_a_gateway(web_cluster):
    node = web_cluster.start("commands", {"TICKWELL_TRUST_PROXY": "true"})
    yield node
    node.kill()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "jobs.example", "X-Forwarded-For": "192.0.2.1"}, 202),
        ({"Host": "jobs.example", "Origin": "https://jobs.example"}, 202),
        ({"Host": "Jobs.example:443", "Origin": "https://jobs.example"}, 202),
        ({"X-Forwarded-Host": "jobs.example, inner", "Origin": "https://jobs.example"}, 202),
        ({"Forwarded": 'host="jobs.example:81"', "Origin": "http://jobs.example:81"}, 202),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://jobs.example"}, 202),
        ({"Host": "jobs.example", "Origin": "https://other.example"}, 403),
        ({"Host": "jobs.example", "Origin": "https://jobs.example:8443"}, 403),
        ({"Host": "jobs.example", "Origin": "null", "X-Forwarded-Host": " ,"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_a_node_behind_a_gateway_refuses_only_other_sites(behind_a_gateway, headers, status):
    behind_a_gateway.api.of("t", **headers).post("/batch/jobs/delete", {"all": True}).expect(status)


def test_no_route_serves_another_site_with_a_visitors_login(
    node, behind_a_gateway, guarded, tenant
):
    other = {"Origin": "https://other.example"}
    # A gateway may make a bearer token of a cookie.
    by_cookie = {**other, **bearer("*"), "Cookie": "session=1"}
    for route in TENANT_ROUTES:
        for asked, headers in ((node, other), (behind_a_gateway, other), (guarded, by_cookie)):
            assert "other sites" in send(asked, route, tenant, headers).expect(403)["detail"]
    guarded.api.of(tenant, **other, **bearer(tenant)).get("/limits").expect(200)
