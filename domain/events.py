"""The names under which events are stored. They never change, whatever the classes are called.

An event's fields are stored by position, so a new field must come last and have a default.
"""

from typing import TypeAlias

from domain import tenant, throttle
from domain.job import events as job
from domain.job.job import Job
from domain.named_calendar import CalendarDeleted, CalendarEvent, CalendarSet, NamedCalendar
from domain.run import events as run
from domain.run.run import Run

Aggregate: TypeAlias = Job | Run | tenant.Tenant | throttle.Throttle | NamedCalendar
Event: TypeAlias = (
    job.JobEvent | run.RunEvent | tenant.TenantEvent | throttle.ThrottleEvent | CalendarEvent
)

STORED_NAMES: dict[type[Event], str] = {
    job.JobCreated: "job.created",
    job.JobRedefined: "job.redefined",
    job.JobPaused: "job.paused",
    job.JobResumed: "job.resumed",
    job.JobCompleted: "job.completed",
    job.JobReopened: "job.reopened",
    job.JobReplanned: "job.replanned",
    job.JobDeleted: "job.deleted",
    run.RunStaged: "run.staged",
    run.RunRevised: "run.revised",
    run.RunWithdrawn: "run.withdrawn",
    run.RunSkipped: "run.skipped",
    run.RunCancelled: "run.cancelled",
    run.RunExpired: "run.expired",
    run.RunRetried: "run.retried",
    run.CancelRequested: "run.cancel_requested",
    run.AttemptClaimed: "attempt.claimed",
    run.AttemptRevoked: "attempt.taken_back",
    run.AttemptAccepted: "attempt.accepted",
    run.AttemptEnded: "attempt.ended",
    tenant.TenantCreated: "tenant.created",
    tenant.LimitsSet: "tenant.limits_set",
    tenant.SecretSet: "tenant.secret_set",
    throttle.ThrottleSet: "throttle.set",
    throttle.ThrottleDeleted: "throttle.deleted",
    CalendarSet: "calendar.set",
    CalendarDeleted: "calendar.deleted",
}


def state_of(event: Event) -> Aggregate:
    """Returns the aggregate as it is after the event."""
    if isinstance(event, run.RunEvent):
        return event.run
    if isinstance(event, throttle.ThrottleEvent):
        return event.throttle
    if isinstance(event, CalendarEvent):
        return event.calendar
    return event.job if isinstance(event, job.JobEvent) else event.tenant


def tenant_of(event: Event) -> str:
    if isinstance(event, run.RunEvent):
        return event.run.tenant
    if isinstance(event, throttle.ThrottleEvent):
        return event.throttle.tenant
    if isinstance(event, CalendarEvent):
        return event.calendar.tenant
    return event.job.tenant if isinstance(event, job.JobEvent) else event.tenant.name
