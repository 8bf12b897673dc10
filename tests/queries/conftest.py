"""Queries are asked of a node that has no Postgres, about rows that the tests project."""

import pytest

from projections.batch import Batch, Checkpoint
from tests.support.history import History, now
from tests.support.node import Cluster


@pytest.fixture(scope="session")
def history(stores):
    with History.fresh(stores) as history:
        # An id that is later than `as_of` may be on its way, and is waited for.
        history.projector.write(Batch(checkpoints=[Checkpoint("main", now(), ("main",))]))
        yield history


@pytest.fixture(scope="session")
def query_node(history, tmp_path_factory):
    env = {"TICKWELL_CLICKHOUSE_URL": history.url}
    with Cluster(tmp_path_factory.mktemp("queries"), env) as cluster:
        yield cluster.start("queries")


@pytest.fixture
def api(query_node, tenant):
    return query_node.api.of(tenant)


@pytest.fixture
def items(api):
    """Every page of a list."""

    def items(path, of=api, **query):
        found = []
        while True:
            page = of.get(path, **query).expect(200)
            found += page["items"]
            if not page["next_cursor"]:
                return found
            query["cursor"] = page["next_cursor"]

    return items
