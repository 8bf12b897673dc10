"""`fresh=true` waits for the tenant's own cells, and for no others."""

from contextlib import ExitStack, closing

from domain.times import HOUR
from infra.clickhouse.projecting import Projector
from infra.relay.channel import DirectChannel
from infra.relay.relay import Relay
from infra.settings import Settings
from queries.freshness import as_of_tenant
from tests.support.cell import Cell
from tests.support.history import a_job, finished, now
from tests.support.node import Cluster


def test_a_cell_that_is_unavailable_holds_back_only_its_own_tenants(stores, tmp_path):
    with (
        stores.postgres_database() as eu,
        Cluster.fresh(stores, tmp_path, env={"TICKWELL_CELLS": f"eu={eu}"}) as cluster,
    ):
        Cell(cluster.env["TICKWELL_POSTGRES_URL"]).append(finished(a_job("acme"), now() - HOUR))
        Cell(eu).append(finished(a_job("other"), now() - HOUR))
        settings = Settings.from_env(cluster.env | {"TICKWELL_KAFKA_SERVERS": ""})
        with closing(Relay(settings, "eu", DirectChannel(Projector(settings).write))) as relay:
            relay.step()

        node = cluster.launch("relay,queries", {"TICKWELL_CELLS": f"eu={eu}_away"})
        api = node.wait("/healthz").api
        node.wait_until(lambda: api.of("acme").get("/runs", fresh=True, once=True).status == 200)
        api.of("other").get("/runs", fresh=True, once=True).expect(503)
        as_of = {name: api.of(name).get("/runs").json["as_of"] for name in ("acme", "other", "-")}
        assert as_of["acme"] > as_of["other"] == as_of["-"]


def test_a_tenant_that_moves_waits_for_both_cells_until_the_old_one_is_cleared(stores, tmp_path):
    with ExitStack() as stack:
        env = {"TICKWELL_CELLS": f"eu={stack.enter_context(stores.postgres_database())}"}
        cluster = stack.enter_context(Cluster.fresh(stores, tmp_path, env=env))
        settings = Settings.from_env(cluster.env | {"TICKWELL_KAFKA_SERVERS": ""})
        projector = Projector(settings)
        relays = {
            cell: stack.enter_context(
                closing(Relay(settings, cell, DirectChannel(projector.write)))
            )
            for cell in settings.cells
        }
        main = Cell(settings.cells["main"])

        def is_fresh_after(*cells):
            began = now()
            for cell in cells:
                relays[cell].step()
            return as_of_tenant(projector.clickhouse, "acme") >= began

        assert not is_fresh_after("main", "eu"), "an unknown tenant may be in any cell"
        main.append(a_job("acme"))
        assert is_fresh_after("main")
        main.sql(
            "INSERT INTO moves (tenant, number, stage, cell) VALUES ('acme', 1, 'copying', 'eu')"
        )
        assert is_fresh_after("main")
        main.sql("UPDATE moves SET stage = 'left'")
        assert [is_fresh_after("main"), is_fresh_after("eu")] == [False, False]
        assert is_fresh_after("main", "eu")
        main.sql("UPDATE moves SET stage = 'gone'")
        assert [is_fresh_after("main"), is_fresh_after("eu")] == [False, True]
