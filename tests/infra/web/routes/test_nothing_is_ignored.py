"""Walks the route table: whatever a request says is acted on or refused."""

import pytest

from infra.web.protocol.route import TENANT_PREFIX
from infra.web.routes.table import ROUTES
from tests.support.cell import Cell
from tests.support.node import Cluster

JOB = {"schedule": {"cron": "0 2 1 1 *"}, "target": {"type": "queue", "queue": "q"}}
YEARS = {"from": "2015-01-01T00:00Z", "to": "2020-01-01T00:00Z"}
ALL = {"all": True}
LOW = {**JOB, "priority": "low"}

# A body that each route takes, and another that it also takes.
BODIES = {
    "create_job": (JOB, LOW),
    "put_job": (LOW, JOB),
    "patch_job": ({"priority": "low"}, {"priority": "high"}),
    "write_jobs": ({"jobs": [JOB, {**LOW, "id": "a"}]}, {"jobs": [LOW, {**JOB, "id": "a"}]}),
    "restore_job": ({"version": 1}, {"version": 2}),
    "backfill_job": (YEARS, {**YEARS, "to": "2019-01-01T00:00Z"}),
    **dict.fromkeys(["pause_jobs", "resume_jobs", "delete_jobs"], (ALL, {"ids": ["a"]})),
    **dict.fromkeys(["cancel_runs", "retry_runs"], (ALL, {"job_id": "a"})),
    "pause_job": (None, {"note": "upgrade"}),
    "trigger_job": (None, {"payload": 1}),
    "put_limits": ({"max_in_flight": 5}, {"max_in_flight": 6}),
    "put_throttle": ({"max_in_flight": 5}, {"max_in_flight": 6}),
    "put_calendar": ({"closed_weekdays": ["SAT"]}, {"closed_weekdays": ["SUN"]}),
    "put_signing_secret": ({}, {"secret": "whsec_" + "A" * 32}),
    "lease_runs": ({"wait_seconds": 0}, None),
    "send_heartbeats": ({"tokens": []}, None),
    "send_reports": ({"reports": []}, None),
    "preview_tenant_schedule": ({"schedule": JOB["schedule"]}, None),
    "preview_schedule": ({"schedule": JOB["schedule"]}, None),
}
API = [route for route in ROUTES if route.path.startswith("/v1/")]
WRITES = [route for route in API if route.method != "GET"]
COMMANDS = [route for route in WRITES if route.scope == "write"]


def name_of(route):
    return route.handler.__name__


def each_of(routes):
    return pytest.mark.parametrize("route", routes, ids=name_of)


class Scene:
    """A tenant's job "a" and a run of it, in a state that the route's request would change."""

    def __init__(self, node, cell, tenant, route):
        self.node, self.cell, self.route, self.api = node, cell, route, node.api.of(tenant)
        self.body, self.other_body = BODIES.get(name_of(route), (None, None))
        self.api.put("/jobs/a", JOB).expect(201)
        self.run = self.api.post("/jobs/a/trigger").expect(202)["id"]
        self.prepare()

    def prepare(self):
        """Sets up the state. After a request this undoes it, so that a second effect would show."""
        api, name = self.api, name_of(self.route)
        assert api.put("/jobs/a", JOB).status in (200, 201)
        api.post("/jobs/a/pause" if name.startswith("resume") else "/jobs/a/resume").expect(200)
        if name == "restore_job":
            api.put("/jobs/a", LOW).expect(200)
        if "throttle" in name:
            assert api.put("/throttles/t", {}).status in (200, 201)
        if "calendar" in name:
            assert api.put("/calendars/t", {}).status in (200, 201)
        if name.startswith("cancel"):
            api.post(f"/runs/{self.run}/retry")
        if name.startswith("retry"):
            api.post(f"/runs/{self.run}/cancel")
        if name == "retry_runs":
            for run in api.post("/queues/q/leases", {"wait_seconds": 0}).expect(200)["runs"]:
                self._fail(run)
            api.post(f"/runs/{self.run}/retry").expect(202)
            self._fail(*api.post("/queues/q/leases").expect(200)["runs"])

    def _fail(self, run):
        report = {"token": run["token"], "outcome": "failed", "retry": False}
        self.api.post("/reports", {"reports": [report]}).expect(200)

    def send(self, body=None, **options):
        names = {"tenant": self.api.tenant, "job_id": "a", "run_id": self.run, "queue": "q"}
        path = self.route.path.format(**names, name="t", version=1)
        body = self.body if body is None else body
        return self.node.api.request(self.route.method, path, body, **options)

    @property
    def events(self):
        return self.cell.sql("SELECT count(*) FROM events WHERE tenant = %s", self.api.tenant)


@pytest.fixture(scope="module")
def own_node(stores, tmp_path_factory):
    with Cluster.fresh(stores, tmp_path_factory.mktemp("walk")) as cluster:
        yield cluster.start(), Cell(cluster.env["TICKWELL_POSTGRES_URL"])


@pytest.fixture
def scene(own_node, tenant, route):
    return Scene(*own_node, tenant, route)


@each_of(API)
def test_an_unknown_field_or_parameter_is_refused(scene):
    before = scene.events
    assert "dry_run" in scene.send({**(scene.body or {}), "dry_run": True}).expect(422)["detail"]
    scene.send([1]).expect(422)
    assert "unheard_of" in scene.send(unheard_of=1).expect(422)["detail"]
    assert scene.events == before


@each_of([route for route in COMMANDS if not route.body])
def test_an_empty_object_is_no_body(scene):
    assert scene.send({}).status in scene.route.responses


@each_of(WRITES)
def test_a_dry_run_changes_nothing(scene):
    before = scene.events
    takes_it = scene.route.query and "dry_run" in scene.route.query().fields
    assert scene.send(dry_run=True).status in (scene.route.responses if takes_it else [422])
    assert scene.events == before


@each_of(COMMANDS)
def test_paused_is_taken_only_where_a_job_can_be_made(scene):
    makes_jobs = name_of(scene.route) in ("create_job", "put_job", "write_jobs")
    if makes_jobs:
        scene.api.delete("/jobs/a").expect(204)
    response = scene.send(paused=True)
    assert (response.status == 422) != makes_jobs
    for job in response.json.get("results", [response.json]) if makes_jobs else ():
        assert scene.api.get(f"/jobs/{job['id']}").json["status"] == "paused"


@each_of(API)
def test_a_precondition_that_does_not_hold_stops_the_request(scene):
    route, before = scene.route, scene.events
    false = {"If-Match": '"99"', "If-Unmodified-Since": "Thu, 01 Jan 2015 00:00:00 GMT"}
    if route.method != "GET" and name_of(route) != "create_job":
        false["If-None-Match"] = "*"
    for name, value in false.items():
        scene.send(headers={name: value}).expect(412 if name in route.headers else 422)
    assert scene.events == before


# An erasure adds no event. tests/promises/test_erased_tenants.py repeats one.
@each_of([route for route in COMMANDS if name_of(route) != "erase_tenant"])
def test_a_repeat_with_its_key_changes_nothing_even_after_other_changes(scene):
    headers, before = {"Idempotency-Key": "k"}, scene.events
    if "If-Match" in scene.route.headers:
        headers["If-Match"] = scene.api.get("/jobs/a").headers["ETag"]
    first = scene.send(headers=headers)
    assert first.status in scene.route.responses
    assert scene.events != before
    second = scene.send(headers=headers)
    assert second.status in scene.route.responses
    # Only a batch's statuses tell a repeat from the first try.
    assert second.body == first.body.replace(b'"status":201', b'"status":200')

    scene.prepare()
    before = scene.events
    assert scene.send(headers=headers).status in scene.route.responses
    if scene.other_body:
        response = scene.send(scene.other_body, headers=headers)
        body = response.json_or_problem
        statuses = [each["status"] for each in body.get("results", [body])]
        assert set(statuses) == {409}
    assert scene.events == before


@each_of([route for route in WRITES if route not in COMMANDS])
def test_a_key_is_refused_where_a_repeat_would_do_more(scene):
    is_harmless = not scene.route.path.startswith(f"{TENANT_PREFIX}/queues/")
    scene.send(headers={"Idempotency-Key": "k"}).expect(200 if is_harmless else 422)
