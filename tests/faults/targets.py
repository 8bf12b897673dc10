"""An HTTP target and a worker that note what they get, and now and then fail, stall or vanish."""

import random
import time

from domain.schedule.instants import parse_instant
from tests.faults.evidence import Delivery, now
from tests.support.receiver import Answer

QUEUE = "work"


class Targets:
    def __init__(self, call, evidence, seed):
        self._call, self._evidence = call, evidence
        self._random = random.Random(f"{seed}/targets")

    def answer(self, request):
        """For `Receiver.answer`."""
        names = ("Tenant", "Run-Id", "Attempt", "Scheduled-At")
        said = [request.headers[f"Tickwell-{name}"] for name in names]
        if not request.body:  # its sender died before the body; the headers still count
            self._note(*said, int(request.at), float("inf"), True, None)
            return Answer(None)
        answer = self._answer()
        self._note(*said, int(request.at), request.json, True, answer)
        time.sleep(self._seconds_of_work())
        return Answer({"succeeded": 200, "failed": 500, None: None}[answer])

    def work(self):
        """One round of a worker that serves all tenants."""
        wish = {"worker": "w", "max_runs": 20, "wait_seconds": 1, "lease_seconds": 2}
        runs = self._call("POST", f"/queues/{QUEUE}/leases", wish, expect={200}).json["runs"]
        at, answered = now(), []
        for run in runs:
            said = [run[name] for name in ("tenant", "run_id", "attempt", "scheduled_at")]
            answer = self._answer()
            self._note(*said, at, run["payload"], False, answer)
            answered += [(run, answer)] if answer else []
        if not answered:
            return
        if seconds := self._seconds_of_work():
            time.sleep(seconds)
            tokens = [run["token"] for run, _ in answered]
            self._call("POST", "/heartbeats", {"tokens": tokens}, expect={200})
        reports = [{"token": run["token"], "outcome": answer} for run, answer in answered]
        results = self._call("POST", "/reports", {"reports": reports}, expect={200}).json["results"]
        for (run, answer), result in zip(answered, results, strict=True):
            if result["result"] == "recorded":
                self._evidence.reports[run["run_id"], run["attempt"]] = answer

    def _note(self, tenant, run_id, attempt, scheduled_at, *rest):
        time = parse_instant(scheduled_at, "scheduled_at")
        self._evidence.deliveries.append(Delivery(tenant, run_id, int(attempt), time, *rest))

    def _answer(self):
        return self._random.choices(["succeeded", "failed", None], weights=[85, 12, 3])[0]

    def _seconds_of_work(self):
        return self._random.choices([0, 0.3, 1.2], weights=[80, 15, 5])[0]
