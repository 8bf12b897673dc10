"""A node's Prometheus metrics, added up over its processes.

Each process writes to files in `PROMETHEUS_MULTIPROC_DIR`, which the supervisor sets before it
starts them. No label names a tenant, a job or a queue: there is no bound on how many there are.
"""

import os
from bisect import bisect_right
from collections.abc import Iterable
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from domain.job.target import TargetType
from domain.run.attempt import Outcome
from domain.times import SECOND, Duration

_LATENESS_BOUNDS = (5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 15_000, 60_000, 300_000)

_own = CollectorRegistry()


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"tickwell_{name}", meaning, labels, registry=_own)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    # A gauge is a reading of something shared, so the node's latest reading stands.
    return Gauge(f"tickwell_{name}", meaning, labels, registry=_own, multiprocess_mode="mostrecent")


_LATENESS = Histogram(
    "tickwell_lateness_seconds",
    "From when an attempt was due until it was handed over.",
    ["target_type"],
    buckets=[bound / SECOND for bound in _LATENESS_BOUNDS],
    registry=_own,
)
ATTEMPTS = _counter("attempts", "Attempts that have ended.", "outcome")
LOST_LEASES = _counter("lost_leases", "Leases of nodes and workers that ran out.")
SET_ASIDE = _counter(
    "set_aside_records", "Records that a role could not handle, and went on without.", "role"
)
FAILED_PASSES = _counter("failed_passes", "Passes of the scheduler that failed.", "cell", "pass")
REQUESTS = _counter("http_requests", "Answers of the API.", "method", "route", "status")
BACKLOG = _gauge("backlog_runs", "Runs that are due and have not started.", "cell")
OUTBOX_DEPTH = _gauge("outbox_depth", "Transactions that the relay has yet to pass on.", "cell")
READ_LAG = _gauge("read_lag_seconds", "How far `as_of` is behind the clock.")

# `increase()` misses the first count of a series that was not there before.
for _outcome in get_args(Outcome):
    ATTEMPTS.labels(_outcome)
for _role in ("scheduler", "relay", "projector"):
    SET_ASIDE.labels(_role)


def observe_lateness(target_type: TargetType, lateness: Iterable[Duration]) -> None:
    """Count many hand-overs at once."""
    # `Histogram.observe` writes twice to a file for each value, in the middle of a release.
    # This writes once for each bucket, and the library has no public way to do that.
    histogram = _LATENESS.labels(target_type)
    values = sorted(lateness)
    # A negative value would make the sum go down, which Prometheus reads as a restart.
    histogram._sum.inc(sum(values[bisect_right(values, 0) :]) / SECOND)
    ends = [*(bisect_right(values, bound) for bound in _LATENESS_BOUNDS), len(values)]
    for bucket, start, end in zip(histogram._buckets, [0, *ends], ends, strict=False):
        if end > start:
            bucket.inc(end - start)


def exposition() -> bytes:
    """What `/metrics` answers. It reads files, so call it off the event loop."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(_own)
    node = CollectorRegistry()
    MultiProcessCollector(node)  # type: ignore[no-untyped-call]
    return generate_latest(node)
