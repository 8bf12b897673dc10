"""What the changes of its calendar mean for a job that has not followed them yet.

A change is stored once, and reaches its jobs one by one. Each follows it as of the time of the
change, so the result does not depend on how long that takes.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from domain.job.calendar_pin import pin_to
from domain.job.job import Job
from domain.named_calendar import NamedCalendar
from domain.run.run import Run


def by_stream(calendars: Iterable[NamedCalendar]) -> dict[str, list[NamedCalendar]]:
    """Groups versions of calendars for `with_calendar`: oldest first, and without repeats."""
    grouped: dict[str, dict[int, NamedCalendar]] = {}
    for calendar in calendars:
        grouped.setdefault(calendar.stream, {})[calendar.version] = calendar
    return {stream: [found[n] for n in sorted(found)] for stream, found in grouped.items()}


def with_calendar(job: Job, calendars: Mapping[str, Sequence[NamedCalendar]]) -> Job:
    """Attaches the job's pinned calendar and its later versions, if the pinned one is there."""
    if (pin := job.calendar) and (stream := job.calendar_stream):
        versions = [each for each in calendars.get(stream, ()) if each.version >= pin.version]
        if versions and versions[0].version == pin.version:
            return replace(job, calendar=pin.with_versions(versions))
    return job


def later_states(job: Job) -> list[Job]:
    """Returns the job as each pending change leaves it. Each applies from its `planned_at` on."""
    if job.calendar is None or job.status == "deleted":
        return []
    versions, states = job.calendar.versions, []
    try:
        for index in range(1, len(versions)):
            if changed := _under(job, versions[index:]):
                states.append(job := changed)
    except Exception:
        # A stored schedule that no longer works must not keep its job from being deleted.
        return []
    return states


def latest_state(job: Job) -> Job:
    """Returns the job as it will be once it has followed every change of its calendar."""
    return [job, *later_states(job)][-1]


def is_dropped(run: Run, job: Job) -> bool:
    """Whether the calendar changed before the run fell due, and now leaves its occurrence out."""
    if job.calendar is None or not run.is_occurrence or run.stretch:
        return False
    if run.claim.previous if run.claim else run.attempt:
        return False
    for state in reversed([job, *later_states(job)]):
        if state.planned_at < run.due_at:
            try:
                return state.timetable.next_after(run.scheduled_at - 1) != run.scheduled_at
            except Exception:
                # A stored schedule that no longer works must not fail a claim of many jobs' runs.
                return False
    return False


def _under(job: Job, versions: Sequence[NamedCalendar]) -> Job | None:
    """Returns the job under the first of those versions, or None if that cannot affect it."""
    since = max(versions[0].changed_at, job.updated_at)
    due_to, is_one_off = since - job.jitter_offset, job.definition.schedule.is_one_off
    changed = replace(job, calendar=pin_to(versions), planned_at=since)
    following = changed.timetable.next_after(max(due_to, job.plans_after))
    if is_one_off:
        former = job.timetable.next_after(job.plans_after)
        # A one-off whose time has come must not run again, and one that was left out stays so
        # unless it gets a time ahead.
        if following is None if former is None else former <= due_to:
            return None
    if job.status == "completed":
        if following is None:
            return None
        changed = replace(changed, status="active", outcome=None)
    if changed.status == "active" and not is_one_off:
        changed = replace(changed, plans_after=max(due_to, job.plans_after))
    return changed
