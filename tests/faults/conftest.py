import pytest

from tests.faults.scene import Scene
from tests.support.proxy import Proxy


@pytest.fixture
def scene(cluster, receiver):
    return Scene(cluster, receiver)


@pytest.fixture
def proxy(cluster):
    """The cluster's nodes reach Postgres through it."""
    with Proxy(cluster.env["TICKWELL_POSTGRES_URL"]) as proxy:
        yield proxy
