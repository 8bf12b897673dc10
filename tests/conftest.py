"""Fixtures for real servers and nodes. Each starts only when a test asks for it.

TICKWELL_TEST_SERVICES=DIR uses the servers of a running `tickwell services --data DIR`.
"""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from infra.local.services import read_env, running_services
from tests.support import waiting
from tests.support.node import Cluster, Node
from tests.support.receiver import Receiver
from tests.support.stores import Stores, fresh_name

_SERVICES = "TICKWELL_TEST_SERVICES"


def pytest_xdist_setupnodes(config):
    """Parallel workers share one set of servers, which they learn of through the environment."""
    if not os.environ.get(_SERVICES):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tickwell-tests-"))
        stack.enter_context(running_services(Path(folder), kafka=True))
        os.environ[_SERVICES] = folder


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files that use the shared node run last, since each worker's costs CPU from its start on."""
    late = {item.path for item in items if "node" in item.fixturenames}
    items.sort(key=lambda item: item.path in late)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows the logs of the test's nodes."""
    report = yield
    if report.failed:
        for value in getattr(item, "funcargs", {}).values():
            for node in value.nodes if isinstance(value, Cluster) else [value]:
                if isinstance(node, Node):
                    report.sections.append((str(node.log_file), node.log[-8000:]))
    return report


@pytest.fixture(scope="session")
def stores():
    """For fixtures of a wider scope than a test: `with stores.postgres_database() as url`."""
    shared = os.environ.get(_SERVICES)
    with (
        tempfile.TemporaryDirectory(prefix="tickwell-tests-") as folder,
        Stores(Path(folder), read_env(Path(shared)) if shared else {}) as stores,
    ):
        yield stores


@pytest.fixture
def postgres_url(stores):
    with stores.postgres_database() as url:
        yield url


@pytest.fixture
def clickhouse_url(stores):
    with stores.clickhouse_database() as url:
        yield url


@pytest.fixture(scope="session")
def kafka_servers(stores):
    """As TICKWELL_KAFKA_SERVERS takes it. The broker is shared: give topics a `fresh_name()`."""
    return stores.kafka_servers


@pytest.fixture
def cluster(stores, tmp_path):
    """Migrated databases of the test's own, with no node yet: `cluster.start(roles, env)`."""
    with Cluster.fresh(stores, tmp_path) as cluster:
        yield cluster


@pytest.fixture
def kafka_cluster(stores, tmp_path):
    with Cluster.fresh(stores, tmp_path, kafka=True) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def node(stores, tmp_path_factory):
    """A node with every role that tests share, each as its own tenant. Do not stop it."""
    with Cluster.fresh(stores, tmp_path_factory.mktemp("node")) as cluster:
        # History lags on a busy machine. With the default wait of five seconds, a fresh query from
        # the client, the command line or the dashboard would fail, or fall back to an old answer.
        yield cluster.start(env={"TICKWELL_FRESH_WAIT_SECONDS": "50"})


@pytest.fixture
def tenant():
    return fresh_name()


@pytest.fixture
def api(node, tenant):
    """The shared node's API, below the test's own tenant. Its jobs end with the test."""
    api = node.api.of(tenant)
    yield api
    api.post("/batch/jobs/delete", {"all": True})


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def wait_until():
    return waiting.wait_until
