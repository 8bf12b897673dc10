"""The file that `tickwell apply` reads."""

import os
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_type_hints

import msgspec
from msgspec import Raw
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from infra.cli.files.source import TOO_DEEP, LineError, Source
from infra.cli.files.syntax import BARE, LIST, LITERAL, MAPPING, TEXT, line_of, read_tree
from infra.cli.target_types import TARGET_TYPES
from tickwell_client import JobDefinition

_KEYWORDS = {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?P<fraction>\.[0-9]+)?(?P<exponent>[eE][-+]?[0-9]+)?")
_TEXT_NAMES = [name for name, kind in get_type_hints(JobDefinition).items() if kind == str | None]
_ADDRESS_NAMES = [each.address_field for each in TARGET_TYPES.values()]
# These fields take only text, so `version: 1.10` there is the text "1.10".
_TEXT_FIELD = re.compile(
    rf"id|name|{'|'.join(_TEXT_NAMES)}|labels\..*|schedule\.calendar"
    rf"|(target|on_failure\.notify)\.({'|'.join(_ADDRESS_NAMES)}|headers\..*)"
)
# In these, a key is the user's own, and null is a value and not a field that was left empty.
_DATA = re.compile(r"payload(\..*)?|labels\..*|(target|on_failure\.notify)\.headers\..*", re.DOTALL)
# A payload of the largest size has fewer. Aliases of aliases could make billions.
_MAX_VALUES = 200_000


class _Section(NamedTuple):
    """What a section holds, in the words of its errors."""

    noun: str
    key: str
    a_key: str
    fields: str

    @property
    def shape(self) -> str:
        return f"write `{self.noun}s:`, and under it each {self.noun}'s {self.key} with its fields"


_JOB = _Section("job", "id", "an `id`", "`schedule` and `target`")
_THROTTLE = _Section("throttle", "name", "a `name`", "`max_in_flight` or `max_starts_per_second`")
_CALENDAR = _Section("calendar", "name", "a `name`", "`closed_weekdays` or `closed_dates`")
_SECTIONS = {"jobs": _JOB, "throttles": _THROTTLE, "calendars": _CALENDAR}


@dataclass
class Declaration:
    """A job, a throttle or a calendar, as a file has it."""

    id: str
    line: int
    definition: dict[str, Any]
    # By dotted path, as the API's errors name fields.
    lines: dict[str, int] = field(default_factory=dict)
    # Whether a job starts paused if it is new.
    paused: bool = False

    @property
    def references(self) -> dict[str, str]:
        """The names of a job's "throttle" and its "calendar", under those keys, if it has them."""
        schedule = self.definition.get("schedule")
        calendar = schedule.get("calendar") if isinstance(schedule, dict) else None
        names = {"throttle": self.definition.get("throttle"), "calendar": calendar}
        return {noun: name for noun, name in names.items() if isinstance(name, str)}

    def line_of(self, path: str) -> int:
        path = re.sub(r"\[(\d+)\]", r".\1", path)
        while path and path not in self.lines:
            path = path.rpartition(".")[0]
        return self.lines.get(path, self.line)


class _NodeError(Exception):
    def __init__(self, node: Node, message: str) -> None:
        self.line_error = LineError(line_of(node), message)


@dataclass
class JobFile:
    """`jobs` is None if the file has no such section."""

    jobs: list[Declaration] | None
    # The sections of throttles and of calendars, by their keys.
    named: dict[str, list[Declaration]]


def read_file(source: Source) -> JobFile:
    try:
        sections = _sections(read_tree(source), source)
        entries = {kind: _entries(node, kind) for kind, node in sections.items()}
    except _NodeError as error:
        raise source.failure(error.line_error) from None
    except RecursionError:
        raise source.failure(LineError(1, TOO_DEEP)) from None
    found: dict[_Section, list[Declaration]] = {}
    errors = []
    for kind, own in entries.items():
        by_id: dict[str, Declaration] = {}
        for name, node in own:
            try:
                declared = _declaration(name, node, kind)
                if (first := by_id.setdefault(declared.id, declared)) is not declared:
                    message = (
                        f"the {kind.key} {declared.id!r} is also on line {first.line}; keep one"
                    )
                    raise _NodeError(node, message)
            except _NodeError as error:
                errors.append(error.line_error)
            except RecursionError:
                errors.append(LineError(line_of(node), TOO_DEEP))
        found[kind] = list(by_id.values())
    if errors:
        raise source.failure(*set(errors))
    jobs = found.pop(_JOB, None)
    return JobFile(jobs, {key: found[kind] for key, kind in _SECTIONS.items() if kind in found})


def _sections(root: Node | None, source: Source) -> dict[_Section, Node]:
    if root is None:
        raise source.failure(
            LineError(1, f"the file is empty; {_JOB.shape}, or `jobs: []` for none")
        )
    if not isinstance(root, MappingNode):
        return {_JOB: root}
    sections = {}
    for name, (key, node) in _members(root).items():
        if name in _SECTIONS:
            sections[_SECTIONS[name]] = node
        elif not name.startswith("x-"):
            raise _NodeError(key, f"{name!r} is not known here; {_JOB.shape}")
    if not sections:
        raise _NodeError(root, f"there are no jobs; {_JOB.shape}")
    return sections


def _entries(node: Node, kind: _Section) -> list[tuple[Node | None, Node]]:
    if isinstance(node, MappingNode):
        return list(_members(node).values())
    if isinstance(node, SequenceNode):
        return [(None, item) for item in node.value]
    raise _NodeError(
        node, f"there are no {kind.noun}s; {kind.shape}, or `{kind.noun}s: []` for none"
    )


def _declaration(name: Node | None, node: Node, kind: _Section) -> Declaration:
    if not isinstance(node, MappingNode):
        raise _NodeError(
            name or node, f"this is not a {kind.noun}; write its {kind.fields} under it"
        )
    lines: dict[str, int] = {}
    definition = _value(node, "", lines)
    id = definition.pop(kind.key, name and name.value)
    if not isinstance(id, str) or not id.strip(".") or "/" in id:
        raise _NodeError(
            name or node, f"this {kind.noun} needs {kind.a_key}, as text with no slash"
        )
    if name and id != name.value:
        raise _NodeError(
            node, f"this {kind.noun} is named both {name.value!r} and {id!r}; keep one"
        )
    paused = definition.pop("paused", False) if kind is _JOB else False
    if not isinstance(paused, bool):
        raise _NodeError(_members(node)["paused"][0], "paused is either true or false")
    return Declaration(id, line_of(name or node), definition, lines, paused)


def _members(node: MappingNode) -> dict[str, tuple[Node, Node]]:
    """Keys are text as written. Those that `<<` brings in yield to the mapping's own."""
    own: dict[str, tuple[Node, Node]] = {}
    merged: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise _NodeError(
                key, "a key must be text; put a value that starts with { or [ in quotes"
            )
        if (key.tag, key.value) == (BARE, "<<"):
            for base in value.value if isinstance(value, SequenceNode) else [value]:
                if not isinstance(base, MappingNode):
                    raise _NodeError(key, "<< takes the alias of a mapping, such as *defaults")
                merged = merged | {k: v for k, v in _members(base).items() if k not in merged}
        elif key.value in own:
            raise _NodeError(
                key, f"{key.value!r} is also on line {line_of(own[key.value][0])}; keep one"
            )
        else:
            own[_text(key, key.value)] = key, value
    return merged | own


def _value(node: Node, path: str, lines: dict[str, int]) -> Any:
    if len(lines) > _MAX_VALUES:
        raise _NodeError(node, "this job is too large; store the data elsewhere")
    if isinstance(node, ScalarNode):
        return _scalar(node, path)
    if node.tag not in (LIST, MAPPING):
        raise _NodeError(node, f"the tag {node.tag!r} is not known; remove it")

    def child(name: object, place: Node, value: Node) -> Any:
        inner = f"{path}.{name}" if path else str(name)
        lines[inner] = line_of(place)
        return _value(value, inner, lines)

    if isinstance(node, MappingNode):
        members = {name: child(name, *pair) for name, pair in _members(node).items()}
        prefix = f"{path}." if path else ""
        return {k: v for k, v in members.items() if v is not None or _DATA.fullmatch(prefix + k)}
    return [child(index, item, item) for index, item in enumerate(node.value)]


def _scalar(node: ScalarNode, path: str) -> Any:
    word: str = node.value
    if node.tag == "!env":
        if not os.environ.get(word):
            raise _NodeError(node, f"the environment variable {word} is not set")
        return _text(node, os.environ[word])
    if node.tag == "!json":
        return _json(node)
    if node.tag not in (BARE, LITERAL, TEXT):
        raise _NodeError(node, f"the tag {node.tag!r} is not known; for text, use quotes")
    only_text = node.tag == BARE and _TEXT_FIELD.fullmatch(path) and word not in ("", "~", "null")
    if node.tag == TEXT or only_text:
        return _text(node, word)
    if word in _KEYWORDS:
        return _KEYWORDS[word]
    if not (number := _NUMBER.fullmatch(word)):
        return word
    if node.tag == BARE and number["exponent"] and not number["fraction"]:
        as_number = re.sub("[eE]", ".0e", word)
        raise _NodeError(node, f'{word} could be text or a number; write "{word}" or {as_number}')
    return Raw(word.encode())


def _json(node: ScalarNode) -> Raw:
    text = _text(node, node.value).strip().encode()
    try:
        return msgspec.json.decode(text, type=Raw)
    except msgspec.DecodeError as error:
        raise _NodeError(node, f"the text after !json is not JSON ({error})") from None


def _text(node: Node, text: str) -> str:
    try:
        # YAML leaves the two escapes of an emoji apart.
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise _NodeError(node, "this text has half of a character; write it again") from None
