"""A crontab, read as Vixie cron and cronie read it."""

import re
from dataclasses import dataclass, field
from typing import Any

from domain.refusals import Invalid
from domain.schedule.cron import read_cron
from domain.schedule.zones import read_zone
from infra.cli.files.source import NOT_UTF8, Fault

_VARIABLE = re.compile(
    r"""(?P<quote>["']?)(?P<name>[A-Za-z_][\w.-]*)(?P=quote)\s*=\s*(?P<value>.*)"""
)
# cronie takes a leading minus as "do not log".
_ENTRY = re.compile(r"-?(?P<schedule>@\S+|[\d*]\S*(?:\s+\S+){4})(?:\s+(?P<rest>.*))?")
_USER = re.compile(r"([A-Za-z_][\w.@-]*\$?)\s+(.+)")
_CRON_FIELD = re.compile(r"[\d*?][\d*?/,#-]*|(?:MON|TUE|WED|THU|FRI|SAT|SUN)(?:[-,]\w{3})*")
_ESCAPE_OR_PERCENT = re.compile(r"(\\.|%)")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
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
    left_out: list[Fault] = field(default_factory=list)
    remarks: list[Fault] = field(default_factory=list)


def read_crontab(text: str, *, system: bool) -> Crontab:
    """With `system`, a user's name stands between the schedule and the command."""
    crontab, variables = Crontab(), dict[str, str]()
    for number, written in enumerate(text.split("\n"), 1):
        line = written.strip()
        if not line or line.startswith("#"):
            continue
        if variable := _VARIABLE.fullmatch(line):
            name = variable["name"]
            variables[name] = _unquoted(variable["value"])
            if name in _WITHOUT_EFFECT and variables[name]:
                crontab.remarks.append(Fault(number, f"{name}: {_WITHOUT_EFFECT[name]}"))
            continue
        try:
            entry = _entry(number, line, variables, system)
        except Invalid as error:
            crontab.left_out.append(Fault(number, str(error)))
            continue
        crontab.entries.append(entry)
        if "stdin" in entry.payload:
            remark = r"as in cron, what follows % is the command's input; \% is a percent sign"
            crontab.remarks.append(Fault(number, remark))
    return crontab


def _entry(number: int, line: str, variables: dict[str, str], system: bool) -> Entry:
    if _NOT_TEXT.search(line):
        raise Invalid("", NOT_UTF8)
    if broken := [name for name, value in variables.items() if _NOT_TEXT.search(value)]:
        raise Invalid("", f"its variable {broken[0]}: {NOT_UTF8}")
    if not (parts := _ENTRY.fullmatch(line)):
        raise Invalid("", "this is neither NAME=value, nor five time fields and a command")
    cron, _ = read_cron(parts["schedule"])
    user, command = _user_and_command(parts["rest"] or "", system)
    command, stdin = _command_and_input(command)
    _check_command(command)
    environment = dict(sorted(variables.items()))
    zone = environment.pop("CRON_TZ", None)
    try:
        zone = read_zone(zone, "") if zone else None
    except Invalid as error:
        raise Invalid("", f"its CRON_TZ: {error}") from None
    payload = {"command": command, "stdin": stdin, "environment": environment, "user": user}
    return Entry(number, cron, zone, {name: value for name, value in payload.items() if value})


def _user_and_command(rest: str, system: bool) -> tuple[str | None, str]:
    named = _USER.fullmatch(rest)
    if system and not named:
        raise Invalid("", "a user and a command must follow the time; if not, leave out --system")
    if named and system:
        return named[1], named[2]
    if named and named[1] in ("root", "www-data", "nobody"):
        raise Invalid("", f"{named[1]!r} looks like a user, not a command; add --system")
    return None, rest


def _check_command(command: str) -> None:
    if not command or command.startswith("#"):
        raise Invalid("", "there is no command after the five time fields")
    first = command.split()[0]
    if _CRON_FIELD.fullmatch(first):
        raise Invalid("", f"{first!r} looks like a sixth time field; a crontab has five")
    if first.startswith("-"):
        raise Invalid("", f"cron's option {first} has no counterpart; remove it")
    if command.endswith("\\") and not command.endswith("\\\\"):
        raise Invalid("", "a command cannot go on in the next line; join the lines")


def _command_and_input(text: str) -> tuple[str, str | None]:
    """The first bare % ends the command, and later ones break the lines of its input."""
    meanings = {"%": "\n", r"\%": "%"}
    whole = _ESCAPE_OR_PERCENT.sub(lambda found: meanings.get(found[0], found[0]), text)
    command, _, stdin = whole.partition("\n")
    return command.strip(), stdin.removesuffix("\n") + "\n" if stdin else None


def _unquoted(value: str) -> str:
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return value[1:-1] if quoted else value
