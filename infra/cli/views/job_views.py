"""Jobs, as people read them."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Raw

from infra.cli import terminal
from infra.cli.target_types import TARGET_TYPES
from infra.cli.terminal import compact, format_time
from infra.cli.values import format_duration
from tickwell_client import Change, Job, ListedJob


def print_jobs(jobs: Sequence[ListedJob], *, with_tenant: bool) -> None:
    first = 0 if with_tenant else 1
    rows = (
        (
            job.tenant,
            job.id,
            job.status,
            describe_schedule(job.schedule),
            terminal.shorten(describe_target(job.target)),
            format_time(job.next_run_at),
            job.last_run.status if job.last_run else "-",
            job.health or "-",
        )[first:]
        for job in jobs
    )
    headings = ("TENANT", "ID", "STATUS", "SCHEDULE", "TARGET", "NEXT RUN", "LAST RUN", "HEALTH")
    terminal.table(headings[first:], rows)


def print_changes(changes: Sequence[Change], **_: object) -> None:
    rows = (
        (
            change.version,
            format_time(change.at),
            terminal.shorten(change.by) or "-",
            change.change,
            ", ".join(each["field"] for each in change.changes),
        )
        for change in changes
    )
    terminal.table(("VERSION", "AT", "BY", "CHANGE", "FIELDS"), rows)


def print_job(job: Job) -> None:
    schedule, retry, expires = job.schedule, job.retry, job.expires_after_seconds
    cause = job.paused_reason or job.outcome
    waits = (format_duration(retry[f"{name}_delay_seconds"]) for name in ("initial", "max"))
    attempts = f"up to {retry['max_attempts']}, {' to '.join(waits)} apart"
    terminal.details(
        {
            "Job": job.id,
            "Tenant": job.tenant,
            "Status": f"{job.status} ({cause})" if cause else job.status,
            "Paused until": job.paused_until and format_time(job.paused_until),
            "Pause note": job.pause_note,
            "Description": job.description,
            "Labels": " ".join(f"{name}:{value}" for name, value in job.labels.items()),
            "Schedule": describe_schedule(schedule),
            "Starts at": schedule.get("starts_at"),
            "Ends at": schedule.get("ends_at"),
            "Count": schedule.get("count"),
            "Except": " ".join(schedule.get("except", ())),
            "Calendar": schedule.get("calendar"),
            "On a closed day": schedule.get("on_closed_day"),
            "Jitter": (jitter := schedule.get("jitter_seconds")) and format_duration(jitter),
            "Next run": format_time(job.next_run_at),
            "Target": describe_target(job.target),
            "Headers": ", ".join(job.target.get("headers", ())),
            "Payload": None if job.payload_json == b"null" else compact(Raw(job.payload_json)),
            "Priority": job.priority,
            "Timeout": format_duration(job.timeout_seconds),
            "Attempts": attempts if retry["max_attempts"] > 1 else 1,
            "Give up on": " ".join(map(str, retry["give_up_on"])),
            "Overlap": job.overlap,
            "Catch-up": job.catch_up,
            "Delivery": job.delivery,
            "Expires after": expires and format_duration(expires),
            "Throttle": job.throttle,
            "On failure": job.on_failure and compact(job.on_failure),
            "Version": f"{job.version}, of {format_time(job.updated_at)}",
        }
    )


def print_next_run(done: str, job: Job) -> None:
    outlook = f"Next run: {format_time(job.next_run_at)}" if job.next_run_at else None
    if job.paused_until:
        outlook = f"It is paused until {format_time(job.paused_until)}."
    elif job.status != "active":
        outlook = None if done == "Paused" and job.status == "paused" else f"It is {job.status}."
    terminal.say(f"{done} {job.id}. {outlook or ''}".rstrip())


def describe_schedule(schedule: Mapping[str, Any]) -> str:
    if expression := schedule.get("cron") or schedule.get("rrule"):
        return f"{expression} ({schedule['timezone']})"
    if "every_seconds" in schedule:
        return f"every {format_duration(schedule['every_seconds'])}"
    if "at" in schedule:
        return f"at {schedule['at'].replace('.000Z', 'Z').replace('T', ' ')}"
    return f"once, after {format_duration(schedule['delay_seconds'])}"


def describe_target(target: Mapping[str, Any]) -> str:
    known = TARGET_TYPES.get(target["type"])
    # A node of a later release may have a type that this one does not know.
    text: str = known.summary.format_map(target) if known else target["type"]
    return f"{text}, awaiting a report" if target.get("await_report") else text
