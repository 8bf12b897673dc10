"""A worker cannot renew its lease while every node is away, and must not lose its run for that."""

import time

from tests.support.node import Cluster

JOB = {"schedule": {"delay_seconds": 0}, "delivery": "at_most_once"}
API = "/v1/tenants/acme"


def test_a_worker_gets_one_lease_to_renew_when_the_only_node_is_back(stores, tmp_path):
    with Cluster.fresh(stores, tmp_path, env={"TICKWELL_LEASE_SECONDS": "60"}) as cluster:
        node = cluster.start("commands,scheduler")

        def add(name, **fields):
            job = JOB | {"target": {"type": "queue", "queue": name}} | fields
            node.api.put(f"{API}/jobs/{name}", job).expect(201)

        add("held")
        [run] = node.api.post(f"{API}/queues/held/leases", {"lease_seconds": 2}).json["runs"]
        node.stop()
        time.sleep(3)
        node.start()
        # The pass of the reaper that expires this run would end the silent attempt too.
        add("expiring", expires_after_seconds=0.1)
        node.wait_until(lambda: node.api.get(f"{API}/jobs/expiring").json["outcome"] == "skipped")
        report = {"token": run["token"], "outcome": "succeeded"}
        node.api.post(f"{API}/reports", {"reports": [report]}).expect(200)
        assert node.api.get(f"{API}/jobs/held").json["outcome"] == "succeeded"
