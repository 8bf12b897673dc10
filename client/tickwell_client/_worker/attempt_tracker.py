"""The attempts that a worker holds: their leases, heartbeats and reports."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from tickwell_client._client import Client
from tickwell_client._connections import PollCanceller
from tickwell_client._worker.active_attempt import (
    CANCELLED,
    ActiveAttempt,
    LeasedRunBody,
    StopReason,
)

log = logging.getLogger("tickwell_client")

_MAX_BATCH = 1000
_WAIT_SECONDS = 20
_MAX_HEARTBEAT_SECONDS = 5
_REPORT_TIMEOUT_SECONDS = 10
_PAUSE_SECONDS = 0.5
_TICK_SECONDS = 0.1


class _LeaseResponse(Struct):
    runs: list[LeasedRunBody]
    results: list[dict[str, str]] = []


class AttemptTracker:
    def __init__(
        self, client: Client, concurrency: int, lease_seconds: float, changed: threading.Condition
    ) -> None:
        self._concurrency = concurrency
        self._client, self._lease_seconds, self._changed = client, lease_seconds, changed
        self._heartbeat_seconds = min(lease_seconds / 3, _MAX_HEARTBEAT_SECONDS)
        self._closed = threading.Event()
        self._attempts: dict[str, ActiveAttempt] = {}
        self._reports: dict[str, dict[str, Any]] = {}
        # The tokens of the reports that are in a request now.
        self._sending: set[str] = set()
        # Set while the next lease request waits for room, and will take the reports that make it.
        self._lease_takes_reports = False
        self._stopped: StopReason | None = None
        for loop in (self._send_heartbeats, self._send_reports, self._stop_overdue):
            threading.Thread(target=loop, name="tickwell-tracker", daemon=True).start()

    @property
    def is_empty(self) -> bool:
        return not self._attempts

    def await_capacity(
        self, is_stopped: Callable[[], object], *, take_reports: bool
    ) -> list[dict[str, Any]]:
        """Wait until a handler is free or the worker stops. Gives the reports for `lease`."""
        with self._changed:
            self._lease_takes_reports = take_reports
            self._changed.wait_for(lambda: is_stopped() or self._capacity())
            self._lease_takes_reports = False
            self._changed.notify_all()
            return self._take_unsent() if take_reports and not is_stopped() else []

    def lease(
        self, queue: str, worker: str, reports: list[dict[str, Any]], canceller: PollCanceller
    ) -> list[ActiveAttempt]:
        with self._changed:
            # With reports piling up there may be none by now, but the handler's place is free.
            capacity = max(self._capacity(), 1)
        body: dict[str, object] = {
            "worker": worker,
            "max_runs": min(capacity, _MAX_BATCH),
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
            response = self._client._send(
                "POST",
                path,
                _LeaseResponse,
                body,
                timeout=timeout,
                retry_seconds=0,
                canceller=canceller,
            )
            results = response.results
            leased = [ActiveAttempt(each, self._lease_seconds) for each in response.runs]
            with self._changed:
                self._attempts |= {attempt.token: attempt for attempt in leased}
                if self._stopped:
                    self.stop_all(self._stopped)
            return leased
        finally:
            self._finish_sending(reports, results)

    def end(self, attempt: ActiveAttempt, report: dict[str, Any]) -> None:
        with self._changed:
            self._reports[attempt.token] = report
            self._changed.notify_all()

    def stop_all(self, reason: StopReason) -> None:
        """Also the runs of a lease request that is still in progress."""
        with self._changed:
            self._stopped = reason
            for attempt in self._unfinished():
                attempt.stop(reason)

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            if self._attempts:
                log.warning("Leaving %d run(s) unreported; they count as lost", len(self._attempts))

    def _capacity(self) -> int:
        """A handler's place is free once it ends, unless reports are piling up."""
        working = len(self._attempts) - len(self._reports)
        return 0 if len(self._reports) >= _MAX_BATCH else self._concurrency - working

    def _unfinished(self) -> list[ActiveAttempt]:
        return [attempt for token, attempt in self._attempts.items() if token not in self._reports]

    def _stop_overdue(self) -> None:
        pause = _TICK_SECONDS
        while not self._closed.wait(pause):
            with self._changed:
                pause = min(
                    [_TICK_SECONDS, *(attempt.stop_if_due() for attempt in self._unfinished())]
                )

    def _send_heartbeats(self) -> None:
        pause = self._heartbeat_seconds
        while not self._closed.wait(pause):
            with self._changed:
                # Those that wait for their report too, lest finished work be done again.
                tokens = [
                    token for token, attempt in self._attempts.items() if not attempt.is_stale
                ]
            starts = range(0, len(tokens), _MAX_BATCH)
            renewed = [self._heartbeat(tokens[start : start + _MAX_BATCH]) for start in starts]
            pause = self._heartbeat_seconds if all(renewed) else _PAUSE_SECONDS

    def _heartbeat(self, tokens: list[str]) -> bool:
        sent_at = time.monotonic()
        # Short, so that a node that hangs leaves time to ask another.
        results = self._post("heartbeats", {"tokens": tokens}, self._heartbeat_seconds)
        with self._changed:
            for result in results or ():
                attempt = self._attempts.get(result["token"])
                if attempt is None or attempt.token in self._reports:
                    continue
                if result["state"] == "stale":
                    attempt.mark_stale()
                    continue
                attempt.renew(sent_at)
                if result["state"] == "cancel_requested":
                    attempt.stop(CANCELLED)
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
        go_with_lease = self._lease_takes_reports and self._capacity()
        return len(self._reports) > len(self._sending) and not go_with_lease

    def _take_unsent(self) -> list[dict[str, Any]]:
        tokens = [token for token in self._reports if token not in self._sending][:_MAX_BATCH]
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
                run = self._attempts.pop(report["token"]).run
                if result["result"] == "stale" and report["outcome"] in ("succeeded", "failed"):
                    log.warning("Run %s of %s ended too late to count", run.run_id, run.job_id)
            self._changed.notify_all()

    def _post(self, route: str, body: object, timeout: float) -> list[dict[str, str]] | None:
        try:
            response = self._client._send(
                "POST", [route], dict[str, Any], body, timeout=timeout, retry_seconds=0
            )
            return list(response["results"])
        except Exception as error:  # The user's function that gives the token may raise anything.
            log.warning("Cannot send %s, and will try again: %s", route, error)
            return None
