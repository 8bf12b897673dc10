"""Writes the YAML that `job_file.py` reads back as the same jobs, throttles and calendars."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import yaml
from msgspec import Raw
from yaml import ScalarNode

from infra.cli import terminal
from infra.cli.files.payload import Members, parse_exactly
from tickwell_client import Job, JobDefinition

# Text that begins like this could be taken for a number, so it is quoted.
_LIKE_A_NUMBER = re.compile(r"-?[0-9]")
_NOT_IN_A_VARIABLE = re.compile(r"[^A-Z0-9]+")
# YAML would take such a number for text.
_BARE_EXPONENT = re.compile(r"-?[0-9]+[eE].*")


class _Tagged(NamedTuple):
    tag: str
    text: str


class _RepeatedKey(Exception):
    """An object in a payload has a key twice, which YAML cannot say."""


class HeaderVariables:
    """Names an environment variable for each header value, since the API never reveals one."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def add(self, *words: str) -> str:
        # The prefix keeps a job's id from choosing a variable that means something else.
        name = stem = _NOT_IN_A_VARIABLE.sub("_", "_".join(("HEADER", *words)).upper())
        number = 1
        while name in self.names:
            number += 1
            name = f"{stem}_{number}"
        self.names.add(name)
        return name


def job_fields(job: Job, variables: HeaderVariables) -> dict[str, Any]:
    """Returns what a file must say to define the job."""
    form = cast(dict[str, Any], terminal.as_api_json(job))
    fields = _without_empty({name: form[name] for name in JobDefinition.__annotations__})
    targets = {(): fields["target"], ("notify",): fields.get("on_failure", {}).get("notify", {})}
    for words, target in targets.items():
        for header in target.get("headers", ()):
            target["headers"][header] = _Tagged("!env", variables.add(job.id, *words, header))
    fields["payload"] = _payload(job.payload_json)
    if fields["payload"] is None:
        del fields["payload"]
    # A completed job must not run again where it is new.
    return fields if job.status == "active" else fields | {"paused": True}


def named_fields(value: object) -> dict[str, Any]:
    """Returns what a file must say to define a throttle or a calendar."""
    form = cast(dict[str, Any], terminal.as_api_json(value))
    return _without_empty({k: v for k, v in form.items() if k not in ("tenant", "name")})


def section(name: str, entries: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[str]:
    """Yields a top-level key and its entries, one at a time, so that they need not fit memory."""
    is_empty = True
    for key, fields in entries:
        if is_empty:
            yield f"{name}:\n"
        is_empty = False
        text = yaml.dump(
            {key: fields}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31
        )
        yield "".join(f"  {_escaped(line)}\n" for line in text.splitlines())
    if is_empty:
        yield f"{name}: {{}}\n"


def _without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out the fields whose absence means the same. Labels and headers are kept whole."""
    kept = {}
    for name, value in fields.items():
        is_nested = isinstance(value, dict) and name not in ("labels", "headers")
        if value not in (None, "", [], {}):
            kept[name] = _without_empty(value) if is_nested else value
    return kept


def _payload(text: bytes) -> object:
    try:
        return _plain(parse_exactly(text))
    except _RepeatedKey:
        return _Tagged("!json", text.decode())


def _plain(value: object) -> object:
    match value:
        case Members():
            members = {name: _plain(inner) for name, inner in value}
            if len(members) < len(value):
                raise _RepeatedKey
            return members
        case list():
            return [_plain(item) for item in value]
    return value


def _escaped(line: str) -> str:
    """Spells out what a terminal would act on. Only double-quoted text can hold any of it."""
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in line)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        # PyYAML would quote the name after each `!env`, though it needs no quotes.
        is_variable = getattr(self.event, "tag", None) == "!env"
        return "" if is_variable else super().choose_scalar_style()

    def represent_text(self, text: str, tag: str = "tag:yaml.org,2002:str") -> ScalarNode:
        needs_quotes = not text.isprintable() or _LIKE_A_NUMBER.match(text)
        return self.represent_scalar(tag, text, '"' if needs_quotes else None)

    def represent_tagged(self, value: _Tagged) -> ScalarNode:
        return self.represent_text(value.text, value.tag)

    def represent_number(self, number: Raw) -> ScalarNode:
        """Writes a payload's number digit for digit."""
        text = bytes(number).decode()
        if _BARE_EXPONENT.fullmatch(text):
            return self.represent_text(text, "!json")
        # With the tag that PyYAML would guess, it writes the digits with no tag and no quotes.
        tag = self.resolve(ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
        return self.represent_scalar(tag, text)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(_Tagged, _Dumper.represent_tagged)
_Dumper.add_representer(Raw, _Dumper.represent_number)
