"""Connects the dispatch engine to this process's clock, metrics and cells."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from time import monotonic

from commands.dispatch.ports import Cell, Process
from domain.job.target import TargetType
from domain.times import Duration
from infra import metrics
from infra.routing.forwarder import Forwarder
from infra.routing.store_threads import StoreThreads
from infra.settings import Settings


def this_process(settings: Settings) -> Process:
    """Describes this process to the dispatch engine."""
    return Process(
        name=settings.process_name,
        lease_length=settings.lease,
        is_scheduler="scheduler" in settings.roles,
        clock=monotonic,
        metrics=_Metrics(),
    )


@contextmanager
def open_cell(settings: Settings, name: str, forwarder: Forwarder) -> Iterator[Cell]:
    """Opens three connections to a cell, one each for claims, lease renewals and outcomes."""
    with (
        closing(StoreThreads(settings, name, 1)) as claims,
        closing(StoreThreads(settings, name, 1)) as renewals,
        closing(StoreThreads(settings, name, 1)) as outcomes,
    ):
        forward = partial(forwarder.add, name)
        yield Cell(name=name, claims=claims, renewals=renewals, outcomes=outcomes, forward=forward)


class _Metrics:
    def observe_lateness(self, target_type: TargetType, lateness: Iterable[Duration]) -> None:
        metrics.observe_lateness(target_type, lateness)

    def count_unrecorded_outcome(self) -> None:
        metrics.SET_ASIDE.labels("scheduler").inc()
