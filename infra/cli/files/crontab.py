"""A crontab, read as Vixie cron and cronie read it."""

import re
from dataclasses import dataclass, field
from typing import Any

from domain.errors import Invalid
from domain.schedule.cron.expression import read_cron
from domain.schedule.zones import read_zone
from infra.cli.files import crontab_checks as checks
from infra.cli.files.source import LineError

_VARIABLE = re.compile(
    r"""(?P<quote>["']?)(?P<name>[A-Za-z_][\w.-]*)(?P=quote)\s*=\s*(?P<value>.*)"""
)
# cronie takes a leading minus as "do not log".
_ENTRY = re.compile(r"-?(?P<schedule>@\S+|[\d*~]\S*(?:\s+\S+){4})(?:\s+(?P<rest>.*))?")
# A macro or five fields, perhaps with wrong values, but with no word of the command among them.
_WHOLE_SCHEDULE = re.compile(
    r"@\w+|(?:[\d*~/,-]+\s+){3}\S+\s+(?:[\d*~/,-]|sun|mon|tue|wed|thu|fri|sat)+", re.IGNORECASE
)
_OPTIONS = re.compile(r"(?:-[a-z]+\s+)*")
_ESCAPE_OR_PERCENT = re.compile(r"(\\.|%)")
_WITHOUT_EFFECT = {
    "MAILTO": "no mail is sent; output is kept with each run, and on_failure can notify",
    "RANDOM_DELAY": "nothing is delayed; give the jobs --jitter instead",
    "TZ": "commands get it, but the schedule does not follow it; CRON_TZ sets that zone",
}


@dataclass(frozen=True)
class Entry:
    line: int
    cron: str
    timezone: str | None
    payload: dict[str, Any]


@dataclass
class Crontab:
    entries: list[Entry] = field(default_factory=list)
    left_out: list[LineError] = field(default_factory=list)
    remarks: list[LineError] = field(default_factory=list)
    # What the lines that were left out would run. An earlier import may have made jobs of them.
    left_out_payloads: list[dict[str, Any]] = field(default_factory=list)
    # Set if one of those lines is too garbled to tell what it would run.
    is_garbled: bool = False


def read_crontab(text: str, *, system: bool) -> Crontab:
    """With `system`, a user's name stands between the schedule and the command."""
    crontab, variables = Crontab(), dict[str, str]()
    # Why a variable cannot be used, by its name.
    broken: dict[str, str] = {}
    for number, written in enumerate(text.split("\n"), 1):
        line, seen = written.strip(" \t"), checks.as_it_looks(written)
        if not seen or seen.startswith("#"):
            continue
        if variable := _VARIABLE.fullmatch(line) or _VARIABLE.fullmatch(seen):
            name = variable["name"]
            variables[name] = _unquoted(variable["value"])
            broken.pop(name, None)
            try:
                checks.check_characters(line)
            except Invalid as error:
                broken[name] = f"its variable {name}, on line {number}: {error}"
            if name in _WITHOUT_EFFECT and variables[name]:
                crontab.remarks.append(LineError(number, f"{name}: {_WITHOUT_EFFECT[name]}"))
            continue
        try:
            _add_line(crontab, number, line, variables, broken, system)
        except Invalid as error:
            crontab.left_out.append(LineError(number, str(error)))
            crontab.is_garbled |= not _is_reboot(seen)
    return crontab


def _add_line(
    crontab: Crontab,
    number: int,
    line: str,
    variables: dict[str, str],
    broken: dict[str, str],
    system: bool,
) -> None:
    """Raises if it is not clear what the line would run."""
    if _is_reboot(line):
        raise Invalid("", "'@reboot' has no meaning in a cluster; keep this line in cron")
    percents = (found.start() for found in _ESCAPE_OR_PERCENT.finditer(line) if found[0] == "%")
    checks.check_characters(line, next(percents, None))
    if not (parts := _ENTRY.fullmatch(line)):
        raise Invalid("", "this is neither NAME=value, nor five time fields and a command")
    if not _WHOLE_SCHEDULE.fullmatch(parts["schedule"]):
        read_cron(parts["schedule"])
    user, rest = checks.split_user(parts["rest"] or "", system)
    options = found[0] if (found := _OPTIONS.match(rest)) else ""
    command, stdin = _command_and_input(rest.removeprefix(options))
    checks.check_command(command)
    environment = dict(sorted(variables.items()))
    zone = environment.pop("CRON_TZ", None)
    payload = {"command": command, "stdin": stdin, "environment": environment, "user": user}
    payload = {name: value for name, value in payload.items() if value}
    try:
        cron, _ = read_cron(parts["schedule"])
        if rest.startswith("-"):
            raise Invalid("", f"cron's option {rest.split()[0]} has no counterpart; remove it")
        if broken:
            raise Invalid("", next(iter(broken.values())))
        crontab.entries.append(Entry(number, cron, _zone(zone), payload))
    except Invalid as error:
        crontab.left_out.append(LineError(number, str(error)))
        crontab.left_out_payloads.append(payload)
        return
    remarks = list(checks.remarks(cron, user, command))
    if stdin:
        remarks.append(r"as in cron, what follows % is the command's input; \% is a percent sign")
    crontab.remarks += [LineError(number, remark) for remark in remarks]


def _is_reboot(line: str) -> bool:
    """Such a line has never had a job."""
    return line.lower().removeprefix("-").split()[:1] == ["@reboot"]


def _zone(written: str | None) -> str | None:
    try:
        return read_zone(written, "") if written else None
    except Invalid as error:
        raise Invalid("", f"its CRON_TZ: {error}") from None


def _command_and_input(text: str) -> tuple[str, str | None]:
    """The first bare % ends the command, and later ones break the lines of its input."""
    meanings = {"%": "\n", r"\%": "%"}
    whole = _ESCAPE_OR_PERCENT.sub(lambda found: meanings.get(found[0], found[0]), text)
    command, _, stdin = whole.partition("\n")
    return command.strip(), stdin.removesuffix("\n") + "\n" if stdin else None


def _unquoted(value: str) -> str:
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if quoted else value
