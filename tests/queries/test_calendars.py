"""Jobs that name a calendar, whose rows may be ahead of the calendar's or behind them."""

from msgspec.structs import replace

from domain.job import lifecycle
from domain.job.definition import Definition
from domain.job.target import QueueTarget
from domain.named_calendar import NamedCalendar
from domain.schedule.calendar import read_calendar
from domain.schedule.instants import parse_instant
from domain.schedule.schedule import Schedule
from domain.times import DAY
from projections.batch import Batch
from projections.published import calendar_row
from tests.support.history import now

SCHEDULE = Schedule(
    cron="0 0 * * *", starts_at=parse_instant("2090-01-01T00:00Z", ""), calendar="c"
)


def test_queries_go_by_the_latest_calendar_before_it_has_reached_the_job(history, items, tenant):
    def add(calendar):
        history.projector.write(Batch(calendars=[calendar_row(calendar)]))

    def next_days():
        listed = [job["next_run_at"] for job in items("/jobs")]
        upcoming = items("/upcoming", until="2090-01-02T00:00:00Z")
        return [time[:10] for time in listed + [run["due_at"] for run in upcoming]]

    first = NamedCalendar(tenant, "c", 1, now() - DAY, read_calendar())
    draft = lifecycle.Draft(Definition(SCHEDULE, QueueTarget("q")), b"1", calendar=first)
    created = lifecycle.create(
        tenant, "job", draft, paused=False, deleted=None, now=now() - DAY, retention=DAY
    )
    history.add(created.job)
    add(replace(first, tenant=f"{tenant}2"))
    assert next_days() == []
    add(first)
    assert next_days() == ["2090-01-01", "2090-01-01", "2090-01-02"]
    add(replace(first, version=2, changed_at=now(), days=read_calendar([], ["2090-01-01"])))
    assert next_days() == ["2090-01-02", "2090-01-02"]
    assert history.column("SELECT calendar FROM jobs WHERE tenant = %(t)s", t=tenant) == ["c"]
