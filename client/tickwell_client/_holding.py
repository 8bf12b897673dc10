"""The attempts that a worker holds: their leases, heartbeats and reports."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from tickwell_client._client import Client
from tickwell_client._connections import HangUp
from tickwell_client._held import CANCELLED, Held, Leased, Stop

log = logging.getLogger("tickwell_client")

_LARGEST_BATCH = 1000
_WAIT_SECONDS = 20
_SLOWEST_BEAT_SECONDS = 5
_REPORT_TIMEOUT_SECONDS = 10
_PAUSE_SECONDS = 0.5
_TICK_SECONDS = 0.1


class _Leases(Struct):
    runs: list[Leased]
    results: list[dict[str, str]] = []


class Holding:
    def __init__(
        self, client: Client, concurrency: int, lease_seconds: float, changed: threading.Condition
    ) -> None:
        self._concurrency = concurrency
        self._client, self._lease_seconds, self._changed = client, lease_seconds, changed
        self._beat_seconds = min(lease_seconds / 3, _SLOWEST_BEAT_SECONDS)
        self._closed = threading.Event()
        self._held: dict[str, Held] = {}
        self._reports: dict[str, dict[str, Any]] = {}
        # The tokens of the reports that are in a request now.
        self._sending: set[str] = set()
        # Set while the next lease request waits for room, and will take the reports that make it.
        self._lease_takes_reports = False
        self._stopped: Stop | None = None
        for loop in (self._send_heartbeats, self._send_reports, self._stop_overdue):
            threading.Thread(target=loop, name="tickwell-holding", daemon=True).start()

    @property
    def is_empty(self) -> bool:
        return not self._held

    def await_room(
        self, is_stopped: Callable[[], object], *, take_reports: bool
    ) -> list[dict[str, Any]]:
        """Wait until a handler is free or the worker stops. Gives the reports for `lease`."""
        with self._changed:
            self._lease_takes_reports = take_reports
            self._changed.wait_for(lambda: is_stopped() or self._room())
            self._lease_takes_reports = False
            self._changed.notify_all()
            return self._take_unsent() if take_reports and not is_stopped() else []

    def lease(
        self, queue: str, worker: str, reports: list[dict[str, Any]], hang_up: HangUp
    ) -> list[Held]:
        with self._changed:
            # With reports piling up there may be none by now, but the handler's place is free.
            room = max(self._room(), 1)
        body: dict[str, object] = {
            "worker": worker,
            "max_runs": min(room, _LARGEST_BATCH),
            "wait_seconds": _WAIT_SECONDS,
            "lease_seconds": self._lease_seconds,
        }
        path, timeout = ["queues", queue, "leases"], _WAIT_SECONDS + 15
        if reports:
            # A wait would hold back the receipts, and until then these runs need heartbeats.
            body |= {"reports": reports, "wait_seconds": 0}
            timeout = _REPORT_TIMEOUT_SECONDS
        results = None
        try:
            answer = self._client._call(
                "POST", path, _Leases, body, timeout=timeout, retry_seconds=0, hang_up=hang_up
            )
            results = answer.results
            taken = [Held(each, self._lease_seconds) for each in answer.runs]
            with self._changed:
                self._held |= {held.token: held for held in taken}
                if self._stopped:
                    self.stop_all(self._stopped)
            return taken
        finally:
            self._finish_sending(reports, results)

    def end(self, held: Held, report: dict[str, Any]) -> None:
        with self._changed:
            self._reports[held.token] = report
            self._changed.notify_all()

    def stop_all(self, why: Stop) -> None:
        """Also the runs of a lease request that is still in progress."""
        with self._changed:
            self._stopped = why
            for held in self._working():
                held.stop(why)

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            if self._held:
                log.warning("Leaving %d run(s) unreported; they count as lost", len(self._held))

    def _room(self) -> int:
        """A handler's place is free once it ends, unless reports are piling up."""
        working = len(self._held) - len(self._reports)
        return 0 if len(self._reports) >= _LARGEST_BATCH else self._concurrency - working

    def _working(self) -> list[Held]:
        return [held for token, held in self._held.items() if token not in self._reports]

    def _stop_overdue(self) -> None:
        pause = _TICK_SECONDS
        while not self._closed.wait(pause):
            with self._changed:
                pause = min([_TICK_SECONDS, *(held.stop_if_due() for held in self._working())])

    def _send_heartbeats(self) -> None:
        pause = self._beat_seconds
        while not self._closed.wait(pause):
            with self._changed:
                # Those that wait for their report too, lest finished work be done again.
                tokens = [token for token, held in self._held.items() if not held.is_stale]
            starts = range(0, len(tokens), _LARGEST_BATCH)
            renewed = [self._beat(tokens[start : start + _LARGEST_BATCH]) for start in starts]
            pause = self._beat_seconds if all(renewed) else _PAUSE_SECONDS

    def _beat(self, tokens: list[str]) -> bool:
        sent_at = time.monotonic()
        # Short, so that a node that hangs leaves time to ask another.
        results = self._post("heartbeats", {"tokens": tokens}, self._beat_seconds)
        with self._changed:
            for result in results or ():
                held = self._held.get(result["token"])
                if held is None or held.token in self._reports:
                    continue
                if result["state"] == "stale":
                    held.lose()
                    continue
                held.renew(sent_at)
                if result["state"] == "cancel_requested":
                    held.stop(CANCELLED)
        return results is not None

    def _send_reports(self) -> None:
        """One call at a time: what ends meanwhile makes the next batch."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._has_reports_to_send() or self._closed.is_set())
                if self._closed.is_set():
                    return
                batch = self._take_unsent()
            results = self._post("reports", {"reports": batch}, _REPORT_TIMEOUT_SECONDS)
            self._finish_sending(batch, results)
            if results is None:
                self._closed.wait(_PAUSE_SECONDS)

    def _has_reports_to_send(self) -> bool:
        go_with_lease = self._lease_takes_reports and self._room()
        return len(self._reports) > len(self._sending) and not go_with_lease

    def _take_unsent(self) -> list[dict[str, Any]]:
        tokens = [token for token in self._reports if token not in self._sending][:_LARGEST_BATCH]
        self._sending.update(tokens)
        return [self._reports[token] for token in tokens]

    def _finish_sending(
        self, batch: list[dict[str, Any]], results: list[dict[str, str]] | None
    ) -> None:
        """Forget the reports that have a receipt. The others are sent again."""
        with self._changed:
            self._sending -= {report["token"] for report in batch}
            for report, result in zip(batch, results or (), strict=False):
                del self._reports[report["token"]]
                run = self._held.pop(report["token"]).run
                if result["result"] == "stale" and report["outcome"] in ("succeeded", "failed"):
                    log.warning("Run %s of %s ended too late to count", run.run_id, run.job_id)
            self._changed.notify_all()

    def _post(self, route: str, body: object, timeout: float) -> list[dict[str, str]] | None:
        try:
            answer = self._client._call(
                "POST", [route], dict[str, Any], body, timeout=timeout, retry_seconds=0
            )
            return list(answer["results"])
        except Exception as error:  # The user's function that gives the token may raise anything.
            log.warning("Cannot send %s, and will try again: %s", route, error)
            return None
