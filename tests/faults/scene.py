"""What the tests of single faults share: nodes, one tenant's jobs, and a target."""

from collections import Counter

from domain.schedule.instants import parse_instant
from domain.times import SECOND
from tests.faults.evidence import Evidence, now
from tests.faults.gathering import read_events
from tests.support.waiting import wait_until

SHORT_LEASE = {"TICKWELL_LEASE_SECONDS": 2}
# For tests in which no lease may run out, however slow the machine.
LONG_LEASE = {"TICKWELL_LEASE_SECONDS": 40}
TENANT = "acme"


def scheduled_at(request):
    return parse_instant(request.headers["Tickwell-Scheduled-At"], "Tickwell-Scheduled-At")


class Scene:
    def __init__(self, cluster, receiver):
        self.cluster, self.receiver = cluster, receiver
        self.postgres_url = cluster.env["TICKWELL_POSTGRES_URL"]

    def launch(self, env=None, proxy=None, roles="commands,scheduler"):
        through = {"TICKWELL_POSTGRES_URL": proxy.url} if proxy else {}
        return self.cluster.launch(roles, {**(env or {}), **through})

    def start(self, *arguments, **options):
        return self.launch(*arguments, **options).wait()

    def job(self, schedule, **fields):
        target = {"type": "http", "url": self.receiver.url}
        return {"schedule": schedule, "target": target, **fields}

    def put(self, node, schedule, id="job", **fields):
        def answer():
            said = node.api.of(TENANT).put(f"/jobs/{id}", self.job(schedule, **fields))
            return said.status != 503 and said

        assert wait_until(answer).status in (200, 201)

    def runs(self, id="job"):
        """From the event store, oldest first."""
        read_events([self.postgres_url], evidence := Evidence())
        runs = [run for run in evidence.stored_runs.values() if run.job_id == id]
        return sorted(runs, key=lambda run: run.scheduled_at)

    def next_call(self):
        """The first call for an occurrence that is yet to come."""
        since, requests = now(), self.receiver.requests
        return wait_until(lambda: next((r for r in requests if scheduled_at(r) > since), None))

    def ended_runs(self, id="job", every=SECOND):
        """The runs until now, once they have ended. They cover each occurrence once."""
        until = now()

        def ended():
            runs = [run for run in self.runs(id) if run.scheduled_at <= until]
            reach = runs and runs[-1].scheduled_at + runs[-1].occurrences * every > until
            is_open = any(r.status in ("waiting", "running", "retrying", "stretch") for r in runs)
            return reach and not is_open and runs

        runs = wait_until(ended)
        following = [run.scheduled_at + run.occurrences * every for run in runs]
        assert [run.scheduled_at for run in runs[1:]] == following[:-1]
        return runs

    def assert_sent_as_recorded(self, runs):
        """Each succeeded, on time or later, and went again only after a recorded loss."""
        requests = list(self.receiver.requests)
        sent = Counter(
            (each.headers["Tickwell-Run-Id"], int(each.headers["Tickwell-Attempt"]))
            for each in requests
        )
        assert set(sent.values()) == {1}
        assert all(each.at >= scheduled_at(each) for each in requests)
        for run in runs:
            assert run.outcomes == ("lost",) * (len(run.outcomes) - 1) + ("succeeded",)
            assert max(number for id, number in sent if id == run.id) == len(run.outcomes)
