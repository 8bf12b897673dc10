"""The options of `jobs add` and `jobs edit`, and the definition that they spell."""

from collections.abc import Callable
from typing import Any, get_args

import click
import msgspec

from domain.job.definition import CatchUp, Delivery, Overlap, Priority
from domain.schedule.schedule import OnClosedDay
from infra.cli.files.payload import read_payload
from infra.cli.target_types import TARGET_TYPES
from infra.cli.values import Duration, Label
from tickwell_client import JobDefinition

_TARGET_TYPE_BY_OPTION = {each.address_field: name for name, each in TARGET_TYPES.items()}
_SCHEDULES = ("cron", "rrule", "every", "at", "delay")


def _choice(literal: Any) -> click.Choice[str]:
    return click.Choice(get_args(literal), case_sensitive=False)


# The option, the field that it sets, its type or its placeholder, and its help.
_FIELDS: list[tuple[str, str, Any, str]] = [
    ("cron", "schedule.cron", "EXPRESSION", "Run at these times, such as '0 9 * * MON-FRI'."),
    ("rrule", "schedule.rrule", "RULE", "Run by a rule, such as 'FREQ=WEEKLY;INTERVAL=2'."),
    ("every", "schedule.every_seconds", Duration(), "Run at a fixed rate, such as 5m."),
    ("at", "schedule.at", "TIME", "Run once, such as at 2027-01-04T08:00Z."),
    ("delay", "schedule.delay_seconds", Duration(), "Run once, this long from now."),
    ("timezone", "schedule.timezone", "ZONE", "An IANA name.  [default: UTC]"),
    ("starts-at", "schedule.starts_at", "TIME", "No occurrence before this."),
    ("ends-at", "schedule.ends_at", "TIME", "No occurrence after this."),
    ("count", "schedule.count", int, "Only the first so many occurrences."),
    ("calendar", "schedule.calendar", "NAME", "Keep off the days that this calendar closes."),
    ("on-closed-day", "schedule.on_closed_day", _choice(OnClosedDay), "For --calendar."),
    ("jitter", "schedule.jitter_seconds", Duration(), "Delay by a steady offset below this."),
    *(
        (each.address_field, f"target.{each.address_field}", each.metavar, each.help)
        for each in TARGET_TYPES.values()
    ),
    ("method", "target.method", "METHOD", "For --url.  [default: POST]"),
    ("priority", "priority", _choice(Priority), "Among the tenant's due runs."),
    ("timeout", "timeout_seconds", Duration(), "For each attempt."),
    ("max-attempts", "retry.max_attempts", int, "The first included."),
    ("retry-delay", "retry.initial_delay_seconds", Duration(), "After the first failure."),
    ("overlap", "overlap", _choice(Overlap), "If the previous run has not ended."),
    ("catch-up", "catch_up", _choice(CatchUp), "Which occurrences run after an outage."),
    ("delivery", "delivery", _choice(Delivery), "Whether an unknown outcome is retried."),
    ("expires-after", "expires_after_seconds", Duration(), "Start no attempt later than this."),
    ("throttle", "throttle", "NAME", "Hold its runs to this throttle's limits."),
    ("description", "description", "TEXT", "Your own words."),
]
_OTHERS = [
    click.option("--payload", metavar="JSON|@FILE", help="@- reads standard input."),
    click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="For --url; repeatable."),
    click.option("--label", multiple=True, type=Label(), help="Repeatable."),
    click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="FIELD=JSON",
        help="Any other field, such as on_failure.pause_after=3; repeatable.",
    ),
]


def definition_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(f"--{name}", metavar=kind, help=help_text)
        if isinstance(kind, str)
        else click.option(f"--{name}", type=kind, help=help_text)
        for name, _, kind, help_text in _FIELDS
    ]
    for option in reversed(options + _OTHERS):
        command = option(command)
    return command


def definition_of(options: dict[str, Any], *, whole: bool) -> Any:
    """Unless it must be `whole`, this is a patch."""
    definition: dict[str, Any] = {}
    for name, field, *_ in _FIELDS:
        if (value := options[name.replace("-", "_")]) is not None:
            _put(definition, field.split("."), value)
    _chosen(options, _SCHEDULES, "schedule", whole)
    if target := _chosen(options, tuple(_TARGET_TYPE_BY_OPTION), "target", whole):
        definition["target"]["type"] = _TARGET_TYPE_BY_OPTION[target]
    for header in options["header"]:
        name, colon, value = header.partition(":")
        if not colon:
            raise click.BadParameter("write it as 'Name: value'", param_hint="--header")
        _put(definition, ["target", "headers", name.strip()], value.strip())
    for label in options["label"]:
        name, _, value = label.partition(":")
        _put(definition, ["labels", name], value)
    if options["payload"] is not None:
        definition["payload"] = read_payload(options["payload"])
    for assignment in options["assignments"]:
        _put(definition, *_assigned(assignment))
    for field in options.get("unset", ()):
        _put(definition, _path(field, "--unset"), None)
    return definition


def _chosen(options: dict[str, Any], names: tuple[str, ...], what: str, needed: bool) -> str | None:
    given = [name for name in names if options[name] is not None]
    if len(given) > 1 or (needed and not given):
        raise click.UsageError(f"A job has one {what}: give one of --{', --'.join(names)}.")
    return given[0] if given else None


def _assigned(assignment: str) -> tuple[list[str], Any]:
    field, _, text = assignment.partition("=")
    try:
        return _path(field, "--set"), msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        raise click.BadParameter(
            f"{text!r} is not JSON; write FIELD=3, FIELD=true or FIELD='\"text\"'",
            param_hint="--set",
        ) from None


def _path(field: str, option: str) -> list[str]:
    # A label's name may have dots of its own.
    path = field.split(".", 1 if field.startswith("labels.") else -1)
    if path[0] == "payload" and path[1:]:
        raise click.BadParameter("a payload is replaced whole; use --payload", param_hint=option)
    if path[0] not in JobDefinition.__annotations__:
        known = ", ".join(JobDefinition.__annotations__)
        raise click.BadParameter(f"{path[0]!r} is not one of {known}", param_hint=option)
    return path


def _put(definition: dict[str, Any], path: list[str], value: object) -> None:
    for name in path[:-1]:
        definition = definition.setdefault(name, {})
        if not isinstance(definition, dict):
            raise click.UsageError(f"{name} is given both whole and in parts; keep one.")
    definition[path[-1]] = value
