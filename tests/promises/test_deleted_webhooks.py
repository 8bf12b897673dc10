import time

from tests.support.cell import Cell
from tests.support.receiver import Answer, Receiver


class CountingReceiver(Receiver):
    connections = 0

    def verify_request(self, *_):
        self.connections += 1
        return True


def test_no_connection_is_opened_for_the_claimed_runs_of_a_deleted_job(cluster, receiver):
    node = cluster.start("commands,scheduler")
    api, cell = node.api.of("acme"), Cell(cluster.env["TICKWELL_POSTGRES_URL"])
    with CountingReceiver() as deleted:
        deleted.answer(Answer(headers={"Connection": "close"}))
        for id, url in (("deleted", deleted.url), ("kept", receiver.url)):
            job = {"schedule": {"every_seconds": 1}, "target": {"type": "http", "url": url}}
            api.put(f"/jobs/{id}", job).expect(201)
        ahead = """
            SELECT DISTINCT job FROM open_runs WHERE running AND scheduled_at > now_ms() + 5000
        """
        node.wait_until(lambda: deleted.requests and len(cell.sql(ahead)) == 2)
        api.delete("/jobs/deleted").expect(204)
        # The other job's calls show that the dispatcher has worked through those seconds.
        settled = (time.time() + 1) * 1000
        node.wait_until(lambda: sum(call.at > settled for call in receiver.requests) >= 1)
        connections = deleted.connections
        receiver.wait_for(len(receiver.requests) + 3)
        assert deleted.connections == connections
