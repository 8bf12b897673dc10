"""What it takes to make a tenant's jobs match a file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from os.path import commonprefix
from typing import Any, cast, get_args

from msgspec import Raw, json
from msgspec.structs import replace

from domain.schedule.schedule import OnClosedDay
from infra.cli import terminal
from infra.cli.files.job_file import Declaration
from infra.cli.files.payload import parse_exactly
from infra.cli.files.source import LineError
from infra.cli.views.job_views import describe_schedule, describe_target
from tickwell_client import ApiError, Client, Job, JobDefinition, NotFound

_AT_ONCE = 8
# So many of the largest jobs fit the body of one request.
_BATCH = 100
_MAX_VALUE_LENGTH = 200
_SYMBOLS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
_OPTIONS = {"job_id", "if_version", "dry_run", "self"}


@dataclass
class Step:
    action: str
    id: str
    declared: Declaration | None = None
    summary: str = ""
    # A field's dotted path, and its value before and after.
    changes: dict[str, tuple[Any, Any]] = field(default_factory=dict)


@dataclass
class Plan:
    steps: list[Step]
    errors: list[LineError]

    def steps_to(self, *actions: str) -> list[Step]:
        return [step for step in self.steps if step.action in actions]


def make_plan(
    client: Client, jobs: Sequence[Declaration], new: Collection[tuple[str, str]] = ()
) -> Plan:
    """A node checks each job in a dry run, so its rules and defaults need no copy here.

    `new` has the noun and name of each throttle and calendar that does not exist yet, and will
    before the jobs are written.
    """
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        outcomes = list(threads.map(partial(_step, client, new), jobs))
    finally:
        threads.shutdown(cancel_futures=True)
    errors = [
        line_error for outcome in outcomes if isinstance(outcome, list) for line_error in outcome
    ]
    return Plan([outcome for outcome in outcomes if isinstance(outcome, Step)], errors)


def add_deletions(client: Client, plan: Plan, labels: Sequence[str]) -> None:
    kept = {step.id for step in plan.steps}
    listed = client.list_jobs(label=labels, fresh=True)
    plan.steps += [Step("delete", job.id) for job in listed if job.id not in kept]


def execute(client: Client, plan: Plan) -> list[LineError]:
    """Gives what was refused after all, and in that case deletes nothing."""
    errors = []
    writes = [step.declared for step in plan.steps_to("create", "update") if step.declared]
    for batch in _batches(writes):
        body = {"jobs": [{**job.definition, "id": job.id} for job in batch]}
        answer = client.request(
            "POST",
            "/batch/jobs",
            body,
            query={"paused": batch[0].paused},
            repeatable=True,
        )
        for job, result in zip(batch, answer["results"], strict=True):
            if "problem" in result:
                errors.append(LineError(job.line, f"{job.id}: {result['problem']['detail']}"))
    to_delete = [] if errors else [step.id for step in plan.steps_to("delete")]
    for start in range(0, len(to_delete), _BATCH):
        client.delete_jobs(ids=to_delete[start : start + _BATCH])
    return errors


def print_plan(plan: Plan, prefix: str = "") -> None:
    for step in plan.steps_to(*_SYMBOLS):
        mark, colour = _SYMBOLS[step.action]
        terminal.say(f"{mark} {prefix}{step.id}  {step.summary}".rstrip(), colour)
        for path, (before, after) in step.changes.items():
            terminal.say(f"    {path}: {_format_change(before, after)}")


def serialize_plan(plan: Plan, dry_run: bool) -> dict[str, Any]:
    return {"dry_run": dry_run, "jobs": serialize_steps(plan, "id")}


def serialize_steps(plan: Plan, key: str) -> list[dict[str, Any]]:
    return [
        {
            key: step.id,
            "action": step.action,
            "changes": [
                {"field": path, "before": before, "after": after}
                for path, (before, after) in step.changes.items()
            ],
        }
        for step in plan.steps
    ]


def summarize(
    plan: Plan, tenant: str, dry_run: bool, others: Mapping[str, Plan] | None = None
) -> str:
    """`others` has the plans of the file's other sections, by their keys."""
    text = f"Tenant {tenant}: {_counts(plan, dry_run)}."
    for key, other in (others or {}).items():
        if other.steps:
            text += f" {key.title()}: {_counts(other, dry_run)}."
    return f"{text} This was a dry run." if dry_run else text


def line_errors_of(declared: Declaration, error: ApiError) -> list[LineError]:
    """Raises an error that is not about what the file says."""
    if error.status not in (400, 404, 409, 413, 414, 422) or "tenant" in error.errors:
        raise error
    return [
        LineError(declared.line_of(path), ": ".join(filter(None, (declared.id, path, message))))
        for path, message in (error.errors or {"": error.detail}).items()
    ]


def _batches(jobs: Sequence[Declaration]) -> Iterator[list[Declaration]]:
    """Yields the jobs in batches. Those that start paused go apart, as that holds for a batch."""
    for paused in (False, True):
        alike = [job for job in jobs if job.paused is paused]
        for start in range(0, len(alike), _BATCH):
            yield alike[start : start + _BATCH]


def _keep_stored_payload(declared: Declaration, stored: Job) -> None:
    """Gives the file's job the stored payload if only spacing or escapes tell the two apart.

    A file cannot say either, so it would otherwise rewrite every payload that a program wrote.
    """
    written = json.encode(declared.definition.get("payload"))
    if written != stored.payload_json and parse_exactly(written) == parse_exactly(
        stored.payload_json
    ):
        declared.definition["payload"] = Raw(stored.payload_json)


def _counts(plan: Plan, dry_run: bool) -> str:
    counts = [
        f"{count:,} {f'to {action}' if dry_run else f'{action}d'}"
        for action in _SYMBOLS
        if (count := len(plan.steps_to(action)))
    ]
    counts.append(f"{len(plan.steps_to('keep')):,} unchanged")
    return ", ".join(counts)


def _step(
    client: Client, new: Collection[tuple[str, str]], declared: Declaration
) -> Step | list[LineError]:
    # The client would take these for its own arguments.
    if misplaced := _OPTIONS & declared.definition.keys():
        return [
            LineError(declared.line_of(name), f"{name} is not a job's field") for name in misplaced
        ]
    try:
        before = client.get_job(declared.id)
        _keep_stored_payload(declared, before)
    except NotFound:
        before = None
    except ApiError as error:
        return line_errors_of(declared, error)
    try:
        after = _dry_run(client, declared, dict(declared.references.items() & new))
    except ApiError as error:
        return line_errors_of(declared, error)
    if before is None:
        summary = f"{describe_schedule(after.schedule)} to {describe_target(after.target)}"
        summary += ", paused" if declared.paused else ""
        return Step("create", declared.id, declared, summary)
    old, now = dict(_fields(before)), dict(_fields(after))
    changes = {
        path: (old.get(path), now.get(path)) for path in old | now if old.get(path) != now.get(path)
    }
    if not changes and before.version != after.version and "calendar" in declared.references:
        # A change of its calendar may have reached the job meanwhile, which gives it a version.
        before = client.get_job(declared.id)
    if not changes and before.version == after.version:
        return Step("keep", declared.id, declared)
    return Step("update", declared.id, declared, "" if changes else "(a header's value)", changes)


def _dry_run(client: Client, declared: Declaration, missing: Mapping[str, str]) -> Job:
    """Returns the job as it would be written. It is checked without its `missing` references."""
    definition, left_out = dict(declared.definition), {}
    if "throttle" in missing:
        del definition["throttle"]
    if "calendar" in missing:
        schedule = definition["schedule"] = dict(definition["schedule"])
        policy = str(schedule.get("on_closed_day", "skip")).lower()
        # An unknown policy stays in, for the node to refuse.
        if policy in get_args(OnClosedDay):
            schedule.pop("on_closed_day", None)
        left_out = {"calendar": schedule.pop("calendar"), "on_closed_day": policy}
    job = client.put_job(declared.id, dry_run=True, **definition)
    throttle = missing.get("throttle", job.throttle)
    return replace(job, throttle=throttle, schedule=job.schedule | left_out)


def _fields(job: Job) -> Iterator[tuple[str, Any]]:
    form = cast(dict[str, Any], terminal.as_api_json(job))
    for name in JobDefinition.__annotations__:
        yield from _flattened(name, form[name])


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(f"{path}.{name}", inner)
    else:
        yield path, value


def _format_change(*values: Any) -> str:
    """Long values are cut, around the place where they part."""
    texts = [bytes(v).decode() if isinstance(v, Raw) else terminal.compact(v) for v in values]
    long = max(map(len, texts)) > _MAX_VALUE_LENGTH
    shared = len(commonprefix(texts))  # noqa: RUF071 (these are not paths)
    start = max(shared - _MAX_VALUE_LENGTH // 4, 0) if long else 0
    end = start + _MAX_VALUE_LENGTH
    return " -> ".join(
        f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}" for text in texts
    )
