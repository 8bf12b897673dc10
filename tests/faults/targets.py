"""An HTTP target and workers that note what they get, and now and then fail, stall or vanish."""

import random
import time

from domain.schedule.instants import parse_instant
from tests.faults.evidence import Delivery, Worker, now
from tests.support.receiver import Answer

ALL_TENANTS = "-"
# Served by the operator's fleet, by each tenant's own workers, and by both.
QUEUES = FLEET_QUEUE, OWN_QUEUE, SHARED_QUEUE = "fleet", "own", "shared"
# Their workers come late: to a backfilled backlog, and to one that has grown by the second.
BACKLOG_QUEUES = BACKFILLED_QUEUE, GROWN_QUEUE = "backfilled", "grown"


def workers_for(tenants):
    workers = [
        Worker(ALL_TENANTS, FLEET_QUEUE),
        Worker(ALL_TENANTS, FLEET_QUEUE, reports_in_leases=True),
        Worker(ALL_TENANTS, SHARED_QUEUE),
    ]
    for tenant in tenants:
        workers += [
            Worker(tenant, OWN_QUEUE),
            Worker(tenant, OWN_QUEUE, reports_in_leases=True),
            Worker(tenant, SHARED_QUEUE, reports_in_leases=True),
        ]
    return workers


class Targets:
    def __init__(self, callers, evidence, seed):
        self._callers, self._evidence = callers, evidence
        # By worker: the (run, answer) pairs for its next lease request.
        self._unreported = {}
        self._random = random.Random(f"{seed}/targets")

    def answer(self, request):
        """For `Receiver.answer`."""
        names = ("Tenant", "Run-Id", "Attempt", "Scheduled-At")
        said = [request.headers[f"Tickwell-{name}"] for name in names]
        if not request.body:  # its sender died before the body; the headers still count
            self._note(*said, int(request.at), float("inf"), None, None)
            return Answer(None)
        answer = self._answer()
        self._note(*said, int(request.at), request.json, None, answer)
        time.sleep(self._seconds_of_work())
        return Answer({"succeeded": 200, "failed": 500, None: None}[answer])

    def work(self, worker):
        """One round of a worker: it leases, works and reports."""
        runs = self._lease(worker)
        at, answered = now(), []
        for run in runs:
            said = [run[name] for name in ("tenant", "run_id", "attempt", "scheduled_at")]
            answer = self._answer()
            self._note(*said, at, run["payload"], worker, answer)
            answered += [(run, answer)] if answer else []
        if not answered:
            return
        if seconds := self._seconds_of_work():
            time.sleep(seconds)
            self._post(worker, "/heartbeats", {"tokens": [run["token"] for run, _ in answered]})
        if worker.reports_in_leases:
            self._unreported[worker] = answered
        else:
            self._report(worker, "/reports", {}, answered)

    def work_from(self, start, worker):
        """Like `work`, for a worker that is away until the instant `start`."""
        if now() >= start:
            self.work(worker)

    def _lease(self, worker):
        path = f"/queues/{worker.queue}/leases"
        most = 100 if worker.queue in BACKLOG_QUEUES else 20
        wish = {"worker": "w", "max_runs": most, "wait_seconds": 1, "lease_seconds": 2}
        if answered := self._unreported.pop(worker, None):
            return self._report(worker, path, wish, answered)["runs"]
        return self._post(worker, path, wish)["runs"]

    def _report(self, worker, path, body, answered):
        reports = [{"token": run["token"], "outcome": answer} for run, answer in answered]
        said = self._post(worker, path, {**body, "reports": reports})
        for (run, answer), result in zip(answered, said["results"], strict=True):
            if result["result"] == "recorded":
                self._evidence.reports[run["run_id"], run["attempt"]] = answer
        return said

    def _post(self, worker, path, body):
        return self._callers[worker.tenant]("POST", path, body, expect={200}).json

    def _note(self, tenant, run_id, attempt, scheduled_at, *rest):
        time = parse_instant(scheduled_at, "scheduled_at")
        self._evidence.deliveries.append(Delivery(tenant, run_id, int(attempt), time, *rest))

    def _answer(self):
        return self._random.choices(["succeeded", "failed", None], weights=[85, 12, 3])[0]

    def _seconds_of_work(self):
        return self._random.choices([0, 0.3, 1.2], weights=[80, 15, 5])[0]
