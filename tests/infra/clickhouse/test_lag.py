import re

import pytest

from tests.support.proxy import Proxy


@pytest.mark.parametrize("roles", ["queries", "relay"])
def test_the_read_lag_rises_while_clickhouse_is_away(cluster, roles):
    def lag():
        found = re.search(rb"\ntickwell_read_lag_seconds (\S+)", node.api.get("/metrics").body)
        return float(found[1]) if found else 0

    with Proxy(cluster.env["TICKWELL_CLICKHOUSE_URL"]) as proxy:
        node = cluster.launch(roles, {"TICKWELL_CLICKHOUSE_URL": proxy.url}).wait("/healthz")
        node.wait_until(lag)
    last = lag()
    node.wait_until(lambda: lag() > last + 1)
