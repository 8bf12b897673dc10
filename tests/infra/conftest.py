import pytest

from tests.support.node import Cluster


@pytest.fixture(scope="session")
def web_cluster(stores, tmp_path_factory):
    """Stores for the nodes that these tests start with settings of their own."""
    with Cluster.fresh(stores, tmp_path_factory.mktemp("web")) as cluster:
        yield cluster
