"""A node's Prometheus metrics, added up over its processes.

Each process writes to files in `PROMETHEUS_MULTIPROC_DIR`, which the supervisor sets before it
starts them. No label names a tenant, a job or a queue: there is no bound on how many there are.
"""

import os
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from domain.job.target import TargetType
from domain.run.attempt import Outcome
from domain.times import SECOND, Duration

_LATENESS_BOUNDS = (5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 15_000, 60_000, 300_000)

# A gauge that nobody has set for this long is out of date, and a scrape leaves it out.
_MAX_AGE_SECONDS = 60
# Each gauge has a hidden companion with this suffix, which holds the time when it was last set.
_TAKEN = "_taken"

_registry = CollectorRegistry()


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"tickwell_{name}", meaning, labels, registry=_registry)


class _TimedGauge:
    """A gauge that also records when it was set, by the clock that a node's processes share."""

    def __init__(self, value: Gauge, taken: Gauge) -> None:
        self._value, self._taken = value, taken

    def labels(self, *values: str) -> "_TimedGauge":
        return _TimedGauge(self._value.labels(*values), self._taken.labels(*values))

    def set(self, value: float) -> None:
        self._value.set(value)
        self._taken.set(time.monotonic())


def _gauge(name: str, meaning: str, *labels: str) -> _TimedGauge:
    # Each gauge measures something that the processes share, so the latest value from any counts.
    value, taken = (
        Gauge(
            f"tickwell_{each}", meaning, labels, registry=_registry, multiprocess_mode="mostrecent"
        )
        for each in (name, name + _TAKEN)
    )
    return _TimedGauge(value, taken)


_LATENESS = Histogram(
    "tickwell_lateness_seconds",
    "From when an attempt was due until it was handed over.",
    ["target_type"],
    buckets=[bound / SECOND for bound in _LATENESS_BOUNDS],
    registry=_registry,
)
ATTEMPTS = _counter("attempts", "Attempts that have ended.", "outcome")
NOTICE_ATTEMPTS = _counter("notice_attempts", "Ended attempts to deliver a notice.", "outcome")
LOST_LEASES = _counter("lost_leases", "Leases of nodes and workers that ran out.")
SET_ASIDE = _counter(
    "set_aside_records", "Records that a role could not handle, and went on without.", "role"
)
FAILED_PASSES = _counter("failed_passes", "Passes of the scheduler that failed.", "cell", "pass")
HISTORY_GAPS = _counter("history_gaps", "Times that events were lost on their way, and sent again.")
REQUESTS = _counter("http_requests", "Answers of the API.", "method", "route", "status")
BACKLOG = _gauge("backlog_runs", "Runs that are due and have not started.", "cell")
OUTBOX_DEPTH = _gauge("outbox_depth", "Transactions that have yet to reach ClickHouse.", "cell")
QUEUES_WITHOUT_WORKERS = _gauge("queues_without_workers", "Queues with due runs and no worker.")
READ_LAG = _gauge("read_lag_seconds", "How far `as_of` is behind the clock.")

# `increase()` misses the first count of a series that was not there before.
for _outcome in get_args(Outcome):
    ATTEMPTS.labels(_outcome)
    NOTICE_ATTEMPTS.labels(_outcome)
for _role in ("scheduler", "relay", "projector"):
    SET_ASIDE.labels(_role)


def observe_lateness(target_type: TargetType, lateness: Iterable[Duration]) -> None:
    """Adds the lateness of many dispatched attempts to the histogram at once."""
    # `Histogram.observe` writes twice to a file for each value, in the middle of a dispatch.
    # This writes once for each bucket, through private names: the library has no public way.
    histogram = _LATENESS.labels(target_type)
    values = sorted(lateness)
    # A negative value would make the sum go down, which Prometheus reads as a restart.
    histogram._sum.inc(sum(values[bisect_right(values, 0) :]) / SECOND)
    ends = [*(bisect_right(values, bound) for bound in _LATENESS_BOUNDS), len(values)]
    for bucket, start, end in zip(histogram._buckets, [0, *ends], ends, strict=False):
        if end > start:
            bucket.inc(end - start)


def exposition() -> bytes:
    """Returns the body of `/metrics`. It reads files, so call it off the event loop."""
    source: Collector = _registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        source = MultiProcessCollector(CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(_FreshMetrics(source))


class _FreshMetrics:
    """A collector that leaves out gauges which are out of date.

    The read lag is kept instead, and grows by the time since it was set.
    """

    def __init__(self, source: Collector) -> None:
        self._source = source

    def collect(self) -> Iterator[Metric]:
        families = {family.name: family for family in self._source.collect()}
        for name, family in families.items():
            if taken := families.get(name + _TAKEN):
                now = time.monotonic()
                ages = {str(s.labels): now - s.value for s in taken.samples if s.value}
                aged = [(s, ages[str(s.labels)]) for s in family.samples if str(s.labels) in ages]
                if name == "tickwell_read_lag_seconds":
                    family.samples = [s._replace(value=s.value + age) for s, age in aged]
                else:
                    family.samples = [s for s, age in aged if age < _MAX_AGE_SECONDS]
            if not name.endswith(_TAKEN):
                yield family
