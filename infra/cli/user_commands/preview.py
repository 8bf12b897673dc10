"""`tickwell preview`."""

import time
from datetime import datetime, timedelta
from itertools import islice

import click

from domain.schedule import preview as previews
from domain.schedule.reading import read_schedule
from domain.schedule.schedule import Schedule
from domain.schedule.timetable import Timetable
from domain.schedule.wall_clock import LAST_OCCURRENCE, offset_at
from domain.schedule.warnings import warnings_about
from domain.schedule.wording.description import describe
from domain.schedule.zones import load_zone
from domain.times import DAY, EPOCH, HOUR, SECOND, Instant, format_instant
from infra.cli import terminal
from infra.cli.options.flags import json_option
from infra.cli.values import read_time

# Enough to cross a repeated hour for all but the busiest schedules.
_AROUND_A_CHANGE = 500


@click.command()
@click.argument("expression")
@click.option("--timezone", metavar="ZONE", help="An IANA name.  [default: UTC]")
@click.option("--starts-at", metavar="TIME", help="No occurrence before this. A rule's start.")
@click.option("--count", type=int, help="Only the first so many occurrences.")
@click.option("--except", "exceptions", multiple=True, metavar="DATE", help="Repeatable.")
@click.option("--after", metavar="TIME", help="A date or time, in that zone.  [default: now]")
@click.option("--limit", "-n", type=click.IntRange(1, 1000), default=5, show_default=True)
@json_option
def preview(
    expression: str,
    timezone: str | None,
    starts_at: str | None,
    count: int | None,
    exceptions: tuple[str, ...],
    after: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """Show when a cron expression or a recurrence rule fires. It needs no node.

    It also says what clock changes do to the times.

    \b
      tickwell preview '0 2 * * *' --timezone America/Chicago
      tickwell preview '0 9 * * MON#1' --after 2027-01-01 -n 12
      tickwell preview 'FREQ=WEEKLY;INTERVAL=2' --starts-at 2027-01-05T09:00Z
    """
    is_rule = "FREQ=" in expression.upper()
    schedule = read_schedule(
        cron=None if is_rule else expression,
        rrule=expression if is_rule else None,
        timezone=timezone,
        starts_at=starts_at,
        count=count,
        exceptions=exceptions,
    )
    start = read_time(after, "--after", schedule.timezone) if after else int(time.time() * SECOND)
    times = previews.preview(schedule, start, limit)
    remarks = previews.clock_changes(schedule, times)
    later = _later_remarks(Timetable(schedule, start, 0), times[-1]) if times else {}
    warnings = warnings_about(schedule, start)
    if as_json:
        changes = {**remarks, **later}.items()
        terminal.print_json(
            {
                "description": describe(schedule),
                "timezone": schedule.timezone,
                "times": [format_instant(at) for at in times],
                "clock_changes": [{"at": format_instant(at), "remark": why} for at, why in changes],
                "warnings": warnings,
            }
        )
        return
    terminal.say(f"{describe(schedule)} ({schedule.timezone})")
    terminal.say()
    rows = (
        (_local(schedule, at), terminal.format_time(_utc(at)), remarks.get(at, "")) for at in times
    )
    terminal.table(("LOCAL TIME", "UTC", "CLOCK CHANGE" if remarks else ""), rows)
    if later:
        terminal.say()
        terminal.say("At the clock changes of the year after that:")
    for at, remark in later.items():
        terminal.say(f"{_local(schedule, at)}  {remark}")
    for warning in warnings:
        terminal.note(f"Warning: {warning}")


def _later_remarks(timetable: Timetable, last: Instant) -> dict[Instant, str]:
    """The first for each change, since the next five times seldom reach one."""
    schedule = timetable.schedule
    zone, remarks = schedule.timezone, dict[Instant, str]()
    for hour in range(last, min(last + 366 * DAY, LAST_OCCURRENCE - DAY), HOUR):
        if offset_at(zone, hour) == offset_at(zone, hour + HOUR):
            continue
        near = timetable.between(max(hour - 2 * HOUR, last), hour + 2 * HOUR)
        found = previews.clock_changes(schedule, list(islice(near, _AROUND_A_CHANGE)))
        remarks |= dict(islice(found.items(), 1))
    return remarks


def _utc(at: Instant) -> datetime:
    return EPOCH + timedelta(milliseconds=at)


def _local(schedule: Schedule, at: Instant) -> str:
    return f"{_utc(at).astimezone(load_zone(schedule.timezone)):%a %Y-%m-%d %H:%M:%S %Z}"
