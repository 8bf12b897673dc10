"""Turns stored events into the rows that the read side gets."""

from collections.abc import Iterable

from domain.job.events import JobEvent
from domain.named_calendar import CalendarSet
from domain.run.events import RunEvent
from infra.postgres.mapper import decode
from infra.postgres.outbox import Stored
from projections.batch import Batch, SetAside, without_superseded
from projections.masking import masked
from projections.published import calendar_row, job_row, run_row


def batch_of(cell: str, events: Iterable[Stored]) -> Batch:
    """Returns the rows for the events of jobs and runs. An unreadable event is set aside."""
    batch = Batch()
    for stream, version, topic, state in events:
        try:
            event = decode(topic, state)
            if isinstance(event, RunEvent):
                batch.runs.append(run_row(event.run))
            elif isinstance(event, JobEvent):
                batch.jobs.append(job_row(event.job))
            elif isinstance(event, CalendarSet):
                batch.calendars.append(calendar_row(event.calendar))
        except Exception as error:
            # Only the error's type is given, since its message may quote the event.
            reason = f"{topic} could not be published: {type(error).__name__}"
            batch.set_aside.append(SetAside("event", f"{cell}/{stream}/{version}", reason))
    batch.runs = without_superseded(batch.runs)
    # An event of the first release holds an attempt's output with no secret masked.
    return masked(batch)


def event_named(body: str) -> tuple[str, int]:
    """Returns the stream and version that the body of a set-aside event names."""
    _, stream, version = body.split("/")
    return stream, int(version)
