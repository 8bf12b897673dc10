"""Turns stored events into the rows that the read side gets."""

from collections.abc import Iterable

from commands.dispatch.queues.poll_log import Poll
from domain.job.events import JobEvent
from domain.limits import Limits
from domain.named_calendar import CalendarSet
from domain.run.events import RunEvent
from domain.tenant import LimitsSet
from domain.throttle import ThrottleDeleted, ThrottleEvent
from domain.times import Instant
from infra.postgres.mapper import decode
from infra.postgres.outbox import Stored
from projections.batch import Batch, SetAside, without_superseded
from projections.masking import masked
from projections.published import PollRow, calendar_row, job_row, limits_row, run_row
from projections.waiting import ALL_TENANTS


def batch_of(cell: str, events: Iterable[Stored]) -> Batch:
    """Returns the rows for the events. An unreadable event is set aside."""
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
            elif isinstance(event, LimitsSet):
                tenant = event.tenant
                batch.limits.append(limits_row(tenant.name, "", tenant.version, tenant.limits))
            elif isinstance(event, ThrottleEvent):
                throttle = event.throttle
                limits = Limits() if isinstance(event, ThrottleDeleted) else throttle.limits
                batch.limits.append(
                    limits_row(throttle.tenant, throttle.name, throttle.version, limits)
                )
        except Exception as error:
            # Only the error's type is given, since its message may quote the event.
            reason = f"{topic} could not be published: {type(error).__name__}"
            batch.set_aside.append(SetAside("event", f"{cell}/{stream}/{version}", reason))
    batch.runs = without_superseded(batch.runs)
    # An event of the first release holds an attempt's output with no secret masked.
    return masked(batch)


def poll_rows(polls: Iterable[tuple[Poll, Instant]]) -> list[PollRow]:
    """Returns the rows for workers' polls, each of which comes with its time."""
    return [PollRow(poll.tenant or ALL_TENANTS, poll.queue, poll.worker, at) for poll, at in polls]


def event_named(body: str) -> tuple[str, int]:
    """Returns the stream and version that the body of a set-aside event names."""
    _, stream, version = body.split("/")
    return stream, int(version)
