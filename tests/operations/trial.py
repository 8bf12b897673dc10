"""The least that shows a whole node at work, and history as a reader sees it."""

from tests.support.stores import fresh_name


def fresh(node, api, path, **query):
    """The items of a list that holds all that has been committed."""

    def answer():
        response = api.get(path, fresh=True, limit=1000, **query)
        return response.status == 200 and response.json

    return node.wait_until(answer)["items"]


def runs_a_job(node, target):
    """As a new tenant, which it gives: from the command, through the attempt, into history."""
    api = node.api.of(fresh_name())
    api.put("/jobs/job", {"schedule": {"delay_seconds": 0}, "target": target}).expect(201)
    if target["type"] == "queue":
        leases = f"/queues/{target['queue']}/leases"
        (run,) = node.wait_until(lambda: api.post(leases).expect(200)["runs"])
        report = {"token": run["token"], "outcome": "succeeded"}
        api.post("/reports", {"reports": [report]}).expect(200)
    node.wait_until(lambda: fresh(node, api, "/runs", status="succeeded"))
    return api


def hook(receiver):
    return {"type": "http", "url": receiver.url}


QUEUE = {"type": "queue", "queue": "work"}
