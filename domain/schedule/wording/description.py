"""Describes a schedule in plain English."""

from domain.schedule.cron.description import describe_cron
from domain.schedule.rrule.description import describe_rule
from domain.schedule.rrule.expansion import expansion_of
from domain.schedule.schedule import OnClosedDay, Schedule
from domain.schedule.wall_clock import LAST_OCCURRENCE, local_moment
from domain.schedule.wording.phrases import counted, duration, every, listed, times
from domain.times import Instant

_MAX_DATES_LISTED = 3
_ON_CLOSED_DAY: dict[OnClosedDay, str] = {
    "skip": "skipping days that the calendar {} closes",
    "previous": "moved to the previous open day if the calendar {} is closed",
    "next": "moved to the next open day if the calendar {} is closed",
}


def describe(schedule: Schedule) -> str:
    """Returns a sentence such as `At 02:00 every day`, with times in the schedule's zone."""
    clauses = [_kind(schedule)]
    if schedule.starts_at is not None:
        clauses.append(f"starting {_time(schedule, schedule.starts_at)}")
    if schedule.ends_at is not None and 0 <= schedule.ends_at <= LAST_OCCURRENCE:
        clauses.append(f"until {_time(schedule, schedule.ends_at)}")
    if exceptions := _exceptions(schedule):
        clauses.append(f"except {listed(exceptions)}")
    if schedule.calendar is not None:
        clauses.append(_ON_CLOSED_DAY[schedule.on_closed_day].format(schedule.calendar))
    if schedule.count is not None:
        clauses.append(f"only {times(schedule.count)}")
    if schedule.jitter:
        clauses.append(f"with up to {duration(schedule.jitter)} of jitter")
    sentence = ", ".join(clauses)
    return sentence[0].upper() + sentence[1:]


def _kind(schedule: Schedule) -> str:
    if schedule.cron is not None:
        return describe_cron(schedule.cron)
    if schedule.rrule is not None:
        return describe_rule(expansion_of(schedule).rule)
    if schedule.every is not None:
        return every(duration(schedule.every))
    if schedule.at is not None:
        return f"once, at {_time(schedule, schedule.at)}"
    return f"once, after {duration(schedule.delay)}" if schedule.delay else "once, straight away"


def _exceptions(schedule: Schedule) -> list[str]:
    dates, instants = schedule.except_dates, schedule.except_instants
    phrases = []
    if dates:
        few = len(dates) <= _MAX_DATES_LISTED
        phrases.append(f"on {listed(dates) if few else counted(len(dates), 'date')}")
    if instants:
        phrases.append(f"at {counted(len(instants), 'single time')}")
    return phrases


def _time(schedule: Schedule, instant: Instant) -> str:
    moment = local_moment(schedule.timezone, instant)
    precision = "milliseconds" if moment.microsecond else "seconds" if moment.second else "minutes"
    return f"{moment.replace(tzinfo=None).isoformat(' ', precision)} {schedule.timezone}"
