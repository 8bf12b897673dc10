"""Real nodes on two cells. The main one is on a server of its own, which a test stops."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime

import pytest
from click.testing import CliRunner

from infra.cli.main import main
from infra.local.postgres import Postgres
from tests.support.command import refusal, tickwell
from tests.support.node import Cluster
from tests.support.receiver import Answer
from tests.support.stores import fresh_name
from tests.support.waiting import wait_until

ROLES = "commands,scheduler"
NOW = {"schedule": {"delay_seconds": 0}, "target": {"type": "queue", "queue": "work"}}


@pytest.fixture(scope="module")
def main_server(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("main") / "postgres") as server:
        yield server


@pytest.fixture(scope="module")
def cells(stores, main_server, tmp_path_factory):
    with stores.postgres_database() as east:
        env = {"TICKWELL_POSTGRES_URL": main_server.url, "TICKWELL_CELLS": f"east={east}"}
        with Cluster(tmp_path_factory.mktemp("cells"), env).migrate() as cluster:
            cluster.start(ROLES)
            yield cluster


def tenants(cells, *arguments):
    """Runs `tickwell tenants` in this process, to save starting another."""
    result = CliRunner().invoke(main, ["tenants", *arguments], env=cells.env)
    assert result.exit_code == 0, result.output
    return result.stdout


def move(cells, tenant, cell):
    result = tickwell("tenants", "move", tenant, cell, env=cells.env)
    assert result.returncode == 0, result.stderr
    assert "100%" in result.stderr


def placements(cells):
    return dict(line.split("\t") for line in tenants(cells, "list").splitlines())


def placed(cells, cell):
    tenants(cells, "place", name := fresh_name(), cell)
    return cells.nodes[0].api.of(name)


def lease(api):
    asked = {"wait_seconds": 60, "lease_seconds": 60}
    return api.post("/queues/work/leases", asked).expect(200)["runs"]


def test_first_writes_spread_tenants_and_waiting_workers_find_them(cells):
    apis = [cells.nodes[0].api.of(fresh_name()) for _ in range(4)]
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(lease, api) for api in apis]
        for api in apis:
            api.get("/jobs/job").expect(404)
            api.get("/limits").expect(200)
            api.put("/jobs/job", NOW, dry_run=True)
        assert not placements(cells).keys() & {api.tenant for api in apis}
        for api in apis:
            api.put("/jobs/job", NOW).expect(201)
        assert [len(runs.result()) for runs in waiting] == [1] * 4
        cell_of = placements(cells)
        assert Counter(cell_of[api.tenant] for api in apis) == {"main": 2, "east": 2}

        racing = cells.nodes[0].api.of(fresh_name())
        statuses = pool.map(lambda _: racing.put("/jobs/job", NOW).status, range(8))
        assert sorted(statuses) == [200] * 7 + [201]


def test_a_live_tenant_moves_with_its_attempts_and_its_workers(cells, receiver):
    api, everyone = placed(cells, "main"), cells.nodes[0].api.of("-")
    may_answer = threading.Event()
    receiver.answer(lambda got: Answer(after=may_answer if got.path == "/slow" else None))

    def hook(path, **more):
        return {"type": "http", "url": receiver.url + path, **more}

    def requests(path):
        return [got for got in receiver.requests if got.path == path]

    api.put("/jobs/tick", {"schedule": {"every_seconds": 1}, "target": hook("/tick")}).expect(201)
    api.put("/jobs/slow", {**NOW, "target": hook("/slow")}).expect(201)
    api.put("/jobs/told", {**NOW, "target": hook("/told", await_report=True)}).expect(201)
    api.put("/jobs/work", NOW).expect(201)
    (held,) = lease(api)
    wait_until(lambda: requests("/slow") and requests("/told") and requests("/tick"))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(lease, api)
        moving = pool.submit(move, cells, api.tenant, "east")
        while not moving.done():
            beat = everyone.post("/heartbeats", {"tokens": [held["token"]]}).expect(200)
            assert beat["results"][0]["state"] == "running"
            api.get("/jobs/tick").expect(200)
            wait([moving], 0.2)
        moving.result()
        api.put("/jobs/later", NOW).expect(201)
        assert [run["job_id"] for run in waiting.result()] == ["later"]
    may_answer.set()
    tokens = [held["token"], requests("/told")[0].headers["Tickwell-Token"]]
    reports = [{"token": token, "outcome": "succeeded"} for token in tokens]
    results = api.post("/reports", {"reports": reports}).expect(200)["results"]
    assert [each["result"] for each in results] == ["recorded"] * 2
    for job in ("slow", "told", "work"):
        wait_until(
            lambda job=job: api.get(f"/jobs/{job}").json_or_problem.get("outcome") == "succeeded"
        )
    so_far = len(requests("/tick"))
    wait_until(lambda: len(requests("/tick")) > so_far + 1)
    api.delete("/jobs/tick").expect(204)
    times = sorted(parse_seconds(got.headers["Tickwell-Scheduled-At"]) for got in requests("/tick"))
    assert [round(time - times[0]) for time in times] == list(range(len(times)))
    assert (len(requests("/slow")), placements(cells)[api.tenant]) == (1, "east")


def parse_seconds(text):
    return datetime.fromisoformat(text).timestamp()


def test_a_node_that_lacks_a_cell_refuses_its_tenants_and_says_why(cells):
    lacking = cells.start("commands", {"TICKWELL_CELLS": None})
    api = lacking.api.of(fresh_name())
    api.put("/jobs/job", NOW).expect(201)
    assert placements(cells)[api.tenant] == "main"
    move(cells, api.tenant, "east")
    for answer in (
        api.put("/jobs/other", NOW),
        api.get("/jobs/job"),
        api.post("/queues/work/leases", {"wait_seconds": 0}),
        lacking.api.of("-").post("/batch/jobs/pause", {"all": True}),
    ):
        assert "add east=URL to TICKWELL_CELLS" in answer.expect(503)["detail"]
    lacking.kill()


def test_a_database_is_refused_under_another_name(cells, postgres_url):
    first, east = cells.env["TICKWELL_POSTGRES_URL"], cells.env["TICKWELL_CELLS"][len("east=") :]
    api = placed(cells, "east")
    twice = {**cells.env, "TICKWELL_CELLS": f"east={east} west={east}"}
    swapped = {"TICKWELL_POSTGRES_URL": east, "TICKWELL_CELLS": f"east={first}"}
    empty = {**cells.env, "TICKWELL_CELLS": f"east={postgres_url}"}
    assert "'west' leads to the database of the cell 'east'" in refusal("migrate", env=twice)
    assert "'main' leads to the database of the cell 'east'" in refusal(
        "tenants", "move", api.tenant, "main", env=swapped
    )
    assert "'east' has tenants" in refusal("migrate", env=empty)
    assert "already in the cell" in refusal("tenants", "place", api.tenant, "main", env=cells.env)


def test_a_cell_that_is_unavailable_stops_only_its_own_tenants(cells, main_server):
    in_main, in_east = placed(cells, "main"), placed(cells, "main")
    for api in (in_main, in_east):
        api.get("/signing-secret").expect(200)
    # The node does not hear of this before the main cell stops.
    move(cells, in_east.tenant, "east")
    main_server.stop()
    in_main.put("/jobs/job", NOW).expect(503)
    in_main.post("/queues/work/leases", {"wait_seconds": 0}).expect(503)
    cells.nodes[0].api.of(fresh_name()).put("/jobs/job", NOW).expect(503)
    in_east.put("/jobs/job", NOW).expect(201)
    assert len(lease(in_east)) == 1
    cells.start("commands").api.of(in_east.tenant).get("/jobs/job").expect(200)
    main_server.start()
    wait_until(lambda: in_main.put("/jobs/job", NOW).status == 201)
