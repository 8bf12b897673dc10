"""The jobs that a crontab's lines become, and which stored job belongs to which line."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import count, pairwise, product
from pathlib import PurePosixPath
from typing import Any, cast

from domain.schedule.cron.fields import MINUTES
from infra.cli import terminal
from infra.cli.files.crontab import Crontab, Entry
from infra.cli.files.job_file import Declaration
from tickwell_client import Client, Job, JobDefinition, NotFound

_HOUR = 3600
# As near to cron as a job gets: it neither repeats a command, makes one up, nor hurries it.
_LIKE_CRON = {
    "retry": {"max_attempts": 1},
    "delivery": "at_most_once",
    "catch_up": "skip",
    "timeout_seconds": _HOUR,
}
_ID_END = re.compile(r"-(?P<digest>[0-9a-f]{8})(?:-(?P<repeat>\d{1,7}))?$")
_ESCAPED_OR_EXPANDED = r"\\.|\$\([^()]*\)|\$\{[^{}]*\}|`[^`]*`"
_WORD = rf"""(?:{_ESCAPED_OR_EXPANDED}|'[^']*'
    |"(?:{_ESCAPED_OR_EXPANDED}|(?!\$[({{])[^"\\`])*+"|(?!\$\{{)[^\s;&|<>()'"`\\])++"""
# Variables, a change of folder and the like come before the program. Anything unclear is no match.
_PROGRAM = re.compile(
    rf"""(?:[({{]\s*|(?:env|exec|export)\s+|(?:cd|source|\.)\s+{_WORD}\s*(?:&&|;)\s*
        |\w+=(?:{_WORD})?(?:\s*(?:&&|;)\s*|\s+))*+
    (?P<path>(?:[\w./~$+{{}}-]|"[\w./~$+{{}} -]*"|'[\w./~+ -]*')++)
    (?=$|[\s;&|<>)])""",
    re.VERBOSE,
)


def stored_jobs(client: Client, name: str) -> list[Job]:
    """The jobs of earlier imports under this name."""
    jobs = []
    for listed in client.list_jobs(label=f"crontab:{name}", fresh=True):
        with suppress(NotFound):
            jobs.append(client.get_job(listed.id))
    return jobs


def declared_jobs(
    entries: Sequence[Entry], stored: Sequence[Job], queue: str, name: str, zone: str
) -> list[Declaration]:
    owned = _jobs_by_line(entries, stored, zone)
    taken = {job.id for job in stored}
    declared = []
    for entry in entries:
        job = owned.get(entry.line)
        job_id = job.id if job else _new_id(name, entry, taken)
        taken.add(job_id)
        definition = _definition(entry, job, queue, name, zone)
        declared.append(Declaration(job_id, entry.line, definition))
    return declared


def gone_ids(crontab: Crontab, declared: Sequence[Declaration], stored: Sequence[Job]) -> list[str]:
    """The stored jobs that belong to no line, not even to one that was left out."""
    kept = {job.id for job in declared}
    spared = set(map(_digest, crontab.left_out_payloads))
    return [job.id for job in stored if job.id not in kept and _id_end(job)[0] not in spared]


def _jobs_by_line(entries: Sequence[Entry], stored: Sequence[Job], zone: str) -> dict[int, Job]:
    """Among the lines and jobs of one command, the unchanged pair up first."""
    groups: dict[str, tuple[list[Entry], list[Job]]] = defaultdict(lambda: ([], []))
    for entry in entries:
        groups[_digest(entry.payload)][0].append(entry)
    for job in sorted(stored, key=_id_end):
        groups[_id_end(job)[0]][1].append(job)

    def same_cron(entry: Entry, job: Job) -> bool:
        return entry.cron == job.schedule.get("cron")

    def same_times(entry: Entry, job: Job) -> bool:
        return same_cron(entry, job) and (entry.timezone or zone) == job.schedule.get("timezone")

    def same_line(entry: Entry, job: Job) -> bool:
        return same_times(entry, job) and entry.payload == job.payload

    owned: dict[int, Job] = {}
    for lines, jobs in groups.values():
        for is_same in (same_line, same_times, same_cron):
            owned |= _take_pairs(lines, jobs, is_same)
        owned |= _retimed(lines, jobs)
    return owned


def _take_pairs(
    lines: list[Entry], jobs: list[Job], is_same: Callable[[Entry, Job], bool]
) -> dict[int, Job]:
    """Removes the pairs that it finds from both lists."""
    pairs = {}
    for entry in list(lines):
        if job := next((job for job in jobs if is_same(entry, job)), None):
            pairs[entry.line] = job
            lines.remove(entry)
            jobs.remove(job)
    return pairs


def _retimed(lines: list[Entry], jobs: list[Job]) -> dict[int, Job]:
    """Lines with new times keep their order in the day. If some came or went, the nearest pair."""
    timed_lines = sorted((_minute_of_day(entry.cron), entry.line) for entry in lines)
    timed_jobs = sorted(
        (_minute_of_day(job.schedule.get("cron") or ""), index) for index, job in enumerate(jobs)
    )
    if len(lines) == len(jobs):
        candidates = list(zip(timed_lines, timed_jobs, strict=True))
    else:
        candidates = sorted(product(timed_lines, timed_jobs), key=lambda p: abs(p[0][0] - p[1][0]))
    indexes: dict[int, int] = {}
    for (_, line), (_, index) in candidates:
        if line not in indexes and index not in indexes.values():
            indexes[line] = index
    return {line: jobs[index] for line, index in indexes.items()}


def _minute_of_day(cron: str) -> int:
    """By the numbers with which the minute and hour fields begin."""
    found = re.match(r"(\d*)\S* (\d*)", cron)
    return int(found[1] or 0) + 60 * int(found[2] or 0) if found else 0


def _definition(entry: Entry, job: Job | None, queue: str, name: str, zone: str) -> dict[str, Any]:
    """What a crontab cannot say, such as `on_failure`, stays as it is in the stored job."""
    definition: dict[str, Any] = {**_LIKE_CRON, "schedule": {}, "labels": {}}
    if job:
        form = cast(dict[str, Any], terminal.as_api_json(job))
        definition = {field: form[field] for field in JobDefinition.__annotations__}
    former_cron = definition["schedule"].get("cron")
    if definition.get("expires_after_seconds") in (None, former_cron and _expiry(former_cron)):
        definition["expires_after_seconds"] = _expiry(entry.cron)
    times = {"cron": entry.cron, "timezone": entry.timezone or zone}
    return definition | {
        "schedule": definition["schedule"] | times if former_cron else times,
        "target": {"type": "queue", "queue": queue},
        "payload": entry.payload,
        "labels": definition["labels"] | {"crontab": name},
    }


def _expiry(cron: str) -> int:
    """Seconds for which a run waits for a worker: no longer than until the next, or an hour."""
    fields = cron.split()
    if len(fields) != 5:
        return _HOUR
    minutes = MINUTES.values(fields[0])
    return 60 * min(later - earlier for earlier, later in pairwise([*minutes, minutes[0] + 60]))


def _new_id(name: str, entry: Entry, taken: set[str]) -> str:
    """Only the program is spelled out, since the rest may hold secrets and ids reach logs."""
    found = _PROGRAM.match(entry.payload["command"])
    stem = PurePosixPath(found["path"]).stem if found else ""
    program = "-".join(re.findall(r"[A-Za-z0-9_]+", stem))[:32] or "job"
    first = f"{name}-{program}-{_digest(entry.payload)}"
    ids = (f"{first}-{repeat}" if repeat > 1 else first for repeat in count(1))
    return next(job_id for job_id in ids if job_id not in taken)


def _digest(payload: dict[str, Any]) -> str:
    """Of what runs. Stored ids hold it, and are matched by it, so it must never change."""
    identity = "\0".join(payload.get(part, "") for part in ("user", "command", "stdin"))
    return sha256(identity.encode()).hexdigest()[:8]


def _id_end(job: Job) -> tuple[str, int]:
    """The digest in its id, and its number among the jobs of that command."""
    found = _ID_END.search(job.id)
    return (found["digest"], int(found["repeat"] or 1)) if found else ("", 0)
