"""Gives jobs of the read side their calendars, without which they have no occurrences."""

from collections.abc import Sequence

from domain.job import calendar_changes
from domain.job.job import Job
from domain.named_calendar import MAX_PENDING_CHANGES
from projections.published import calendar_of
from queries.context import QueryContext


def under_their_calendars(context: QueryContext, jobs: Sequence[Job]) -> list[Job]:
    """Returns each job as its calendar's latest version leaves it, even if that has not reached it.

    A job whose row has arrived before its calendar's is left out until both have.
    """
    pins = {
        (job.tenant, job.definition.schedule.calendar, job.calendar.version)
        for job in jobs
        if job.calendar
    }
    if not pins:
        return list(jobs)
    rows = context.rows(
        f"""SELECT state FROM calendar_versions FINAL WHERE (tenant, name, version) IN %(pins)s
        UNION ALL SELECT state FROM (
            SELECT state FROM calendar_versions FINAL WHERE (tenant, name) IN %(names)s
            ORDER BY version DESC LIMIT {MAX_PENDING_CHANGES} BY tenant, name)""",
        pins=list(pins),
        names=list({pin[:2] for pin in pins}),
    )
    calendars = calendar_changes.by_stream(calendar_of(row["state"]) for row in rows)
    attached = (calendar_changes.with_calendar(job, calendars) for job in jobs)
    return [
        calendar_changes.latest_state(job)
        for job in attached
        if job.calendar is None or job.calendar.versions
    ]
