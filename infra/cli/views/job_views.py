"""Jobs, as people read them."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Raw

from infra.cli import terminal
from infra.cli.terminal import compact, moment
from infra.cli.values import duration_words
from tickwell_client import Job, ListedJob


def print_jobs(jobs: Sequence[ListedJob], *, with_tenant: bool) -> None:
    first = 0 if with_tenant else 1
    rows = (
        (
            job.tenant,
            job.id,
            job.status,
            schedule_words(job.schedule),
            terminal.remark(target_words(job.target)),
            moment(job.next_run_at),
            job.last_run.status if job.last_run else "-",
        )[first:]
        for job in jobs
    )
    headings = ("TENANT", "ID", "STATUS", "SCHEDULE", "TARGET", "NEXT RUN", "LAST RUN")
    terminal.table(headings[first:], rows)


def print_job(job: Job) -> None:
    schedule, retry, expires = job.schedule, job.retry, job.expires_after_seconds
    cause = job.paused_reason or job.outcome
    waits = (duration_words(retry[f"{name}_delay_seconds"]) for name in ("initial", "max"))
    attempts = f"up to {retry['max_attempts']}, {' to '.join(waits)} apart"
    terminal.details(
        {
            "Job": job.id,
            "Tenant": job.tenant,
            "Status": f"{job.status} ({cause})" if cause else job.status,
            "Description": job.description,
            "Labels": " ".join(f"{name}:{value}" for name, value in job.labels.items()),
            "Schedule": schedule_words(schedule),
            "Starts at": schedule.get("starts_at"),
            "Ends at": schedule.get("ends_at"),
            "Except": " ".join(schedule.get("except", ())),
            "Jitter": (jitter := schedule.get("jitter_seconds")) and duration_words(jitter),
            "Next run": moment(job.next_run_at),
            "Target": target_words(job.target),
            "Headers": ", ".join(job.target.get("headers", ())),
            "Payload": None if job.payload_json == b"null" else compact(Raw(job.payload_json)),
            "Priority": job.priority,
            "Timeout": duration_words(job.timeout_seconds),
            "Attempts": attempts if retry["max_attempts"] > 1 else 1,
            "Give up on": " ".join(map(str, retry["give_up_on"])),
            "Overlap": job.overlap,
            "Catch-up": job.catch_up,
            "Delivery": job.delivery,
            "Expires after": expires and duration_words(expires),
            "Throttle": job.throttle,
            "On failure": job.on_failure and compact(job.on_failure),
            "Version": f"{job.version}, of {moment(job.updated_at)}",
        }
    )


def print_outlook(done: str, job: Job) -> None:
    outlook = f"Next run: {moment(job.next_run_at)}" if job.next_run_at else None
    if job.status != "active":
        outlook = None if done == "Paused" and job.status == "paused" else f"It is {job.status}."
    terminal.say(f"{done} {job.id}. {outlook or ''}".rstrip())


def schedule_words(schedule: Mapping[str, Any]) -> str:
    if "cron" in schedule:
        return f"{schedule['cron']} ({schedule['timezone']})"
    if "every_seconds" in schedule:
        return f"every {duration_words(schedule['every_seconds'])}"
    if "at" in schedule:
        return f"at {schedule['at'].replace('.000Z', 'Z').replace('T', ' ')}"
    return f"once, after {duration_words(schedule['delay_seconds'])}"


def target_words(target: Mapping[str, Any]) -> str:
    if target["type"] == "http":
        words = f"{target['method']} {target['url']}"
    else:
        words = f"{target['type']} {target.get('queue') or target.get('topic')}"
    return f"{words}, awaiting a report" if target.get("await_report") else words
