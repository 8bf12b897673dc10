"""Mistakes in a crontab's line. A certain one is refused, and a likely one gets a remark."""

import pwd
import re
import shutil
import unicodedata
from collections.abc import Iterator

from domain.errors import Invalid
from domain.schedule.cron.fields import HOURS, MINUTES, MONTH, MONTH_DAY, WEEKDAY, WEEKDAY_NAMES
from infra.cli.files.source import NOT_UTF8

_WEEKDAY = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in WEEKDAY_NAMES)
_TIME_FIELD = re.compile(rf"[\d*?][\d*?/,#-]*|(?:{_WEEKDAY})(?:[-,](?:{_WEEKDAY}))*", re.IGNORECASE)
_USER_NAME = re.compile(r"[A-Za-z_][\w.@-]*\$?")
_CERTAIN_USERS = {"root", "www-data", "nobody"}
# The crontab may come from a machine that has users which this one lacks.
_USUAL_USERS = _CERTAIN_USERS | {"postgres", "mysql", "apache", "nginx", "ubuntu", "ec2-user"}
_SHELL_WORDS = {
    *("cd", "command", "echo", "eval", "exec", "export", "for", "if", "printf", "set"),
    *("source", "time", "trap", "ulimit", "umask", "until", "while"),
}
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
# In these, any character is the user's own text.
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[ \t]#.*""")


def as_it_looks(line: str) -> str:
    """The line with no colour codes or invisible characters, and with plain spaces."""
    letters = _COLOUR_CODE.sub("", line)
    return "".join(" " if c.isspace() else "" if _is_hidden(c) else c for c in letters).strip()


def check_characters(line: str, text_from: int | None = None) -> None:
    """From the index `text_from` on, the line is a command's input, in which most are allowed."""
    if "\0" in line:
        raise Invalid("", "no command can hold the character U+0000 (NUL); remove it")
    if re.search("[\ud800-\udfff]", line):
        raise Invalid("", NOT_UTF8)
    for found in filter(_is_hidden, _QUOTED_OR_COMMENT.sub("", line[:text_from])):
        name = f"U+{ord(found):04X} ({unicodedata.name(found, 'control character').lower()})"
        if found == "\x1b":
            problem = "U+001B (escape) starts a terminal's colour code; remove the code"
        elif found.isspace():
            problem = f"{name} only looks like a space; type a plain one"
        else:
            problem = f"{name} cannot be seen; remove it"
        raise Invalid("", f"{problem}, or put it in quotes if it is meant")


def split_user(rest: str, system: bool) -> tuple[str | None, str]:
    """The user and the command in what follows the schedule."""
    first, *others = rest.split(maxsplit=1) or [""]
    if _TIME_FIELD.fullmatch(first) and not (system and _is_user(first)):
        message = f"{first!r} looks like a sixth time field; a crontab has five, and no seconds"
        raise Invalid("", f"{message}. If it is a program, write its path")
    if not system:
        if others and first in _CERTAIN_USERS:
            raise Invalid("", f"{first!r} looks like a user, not a command; add --system")
        return None, rest
    if not (others and _USER_NAME.fullmatch(first)):
        raise Invalid("", "a user and a command must follow the time; if not, leave out --system")
    if not _is_user(first) and (first in _SHELL_WORDS or others[0][0] in "-<>|&;"):
        raise Invalid("", f"{first!r} looks like a command, not a user; leave out --system")
    return first, others[0]


def check_command(command: str) -> None:
    if not command or command.startswith("#"):
        raise Invalid("", "there is no command after the five time fields")
    if command.endswith("\\") and not command.endswith("\\\\"):
        raise Invalid("", "a command cannot go on in the next line; join the lines")


def remarks(cron: str, user: str | None, command: str) -> Iterator[str]:
    for written in _backward_ranges(cron):
        yield (
            f"the range {written} runs backwards: here it wraps around, but cronie and Vixie cron"
            " pass over it, so the command may run more often than it did"
        )
    if user and not _is_user(user):
        yield f"this machine has no user {user!r}; if that is the command, leave out --system"
    if not user and _starts_with_a_user(command):
        yield f"{command.split()[0]!r} is taken as the command; if it is a user, add --system"


def _backward_ranges(cron: str) -> Iterator[str]:
    fields = (MINUTES, HOURS, MONTH_DAY, MONTH, WEEKDAY)
    for field, text in zip(fields, cron.split(), strict=False):
        for found in re.finditer(r"(?<!\w)(\d+|[A-Z]{3,})-(\d+|[A-Z]{3,})\b", text):
            if field.value(found[1]) > field.value(found[2]):
                yield found[0]


def _starts_with_a_user(command: str) -> bool:
    first, *others = command.split()
    if not others or not _USER_NAME.fullmatch(first) or first in _SHELL_WORDS:
        return False
    then_a_program = others[0].startswith(("/", "./", "~/")) or _is_program(others[0])
    if _is_user(first):
        return then_a_program or not (_is_program(first) or others[0].startswith("-"))
    return then_a_program and not _is_program(first)


def _is_user(word: str) -> bool:
    try:
        return word in _USUAL_USERS or bool(pwd.getpwnam(word))
    except KeyError:
        return False


def _is_program(word: str) -> bool:
    return word in _SHELL_WORDS or shutil.which(word) is not None


def _is_hidden(character: str) -> bool:
    category = unicodedata.category(character)
    return character not in " \t" and category in ("Cc", "Cf", "Zs", "Zl", "Zp")
