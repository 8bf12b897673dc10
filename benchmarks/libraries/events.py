"""The CPU time of our event mapper against that of `eventsourcing`, and of two ways to save.

Run: python -m benchmarks.libraries.events
"""

import time
import timeit
from dataclasses import dataclass
from typing import Any

import msgspec
from eventsourcing.application import ProcessingEvent
from eventsourcing.persistence import JSONTranscoder, Mapper

from domain.ids import run_id
from domain.run.attempt import Attempt
from domain.run.events import AttemptClaimed
from domain.run.run import Claim, Run
from infra.postgres.mapper import EventMapper

NOW = 1_800_000_000_000
RUN = Run(
    *(run_id(NOW, "report"), 2, "acme", "report", NOW, 1, "schedule", "running"),
    *(NOW, NOW, NOW, "queue", "reports", "medium"),
    attempt=Attempt(1, "worker-1", NOW),
    secret="0" * 24,
    claim=Claim(1, NOW, NOW, 15_000, None),
)


@dataclass(frozen=True)
class LibraryEvent:
    """The same event in the form that the library's mapper needs, with the run as plain data."""

    originator_id: str
    originator_version: int
    run: Any


def main():
    ours, event = EventMapper(), AttemptClaimed(RUN)
    theirs = Mapper(JSONTranscoder())

    def encode_theirs():
        return theirs.to_stored_event(LibraryEvent(RUN.id, RUN.version, msgspec.to_builtins(RUN)))

    def decode_theirs():
        return msgspec.convert(theirs.to_domain_event(their_row).run, Run)

    our_row, their_row = ours.to_stored_event(event), encode_theirs()
    assert decode_theirs() == ours.to_domain_event(our_row).run == RUN
    print(f"{'µs of CPU for one event':26}{'ours':>8}{'library':>9}")
    show("encode", cost(lambda: ours.to_stored_event(event)), cost(encode_theirs))
    show("decode", cost(lambda: ours.to_domain_event(our_row)), cost(decode_theirs))
    print(f"{'bytes stored':26}{len(our_row.state):8}{len(their_row.state):9}")
    # This is the step that `Application.save` takes before it calls the event store.
    batch = [event] * 1000
    checking = cost(lambda: ProcessingEvent().collect_events(*batch), 10) / len(batch)
    print(f"Application.save adds {checking:.1f} µs for each event to EventStore.put")


def cost(action, number=10_000):
    """Returns the least CPU time of one call in five rounds, in microseconds."""
    return min(timeit.repeat(action, timer=time.process_time, number=number)) / number * 1e6


def show(step, ours, theirs):
    print(f"{step:26}{ours:8.1f}{theirs:9.1f}")


if __name__ == "__main__":
    main()
