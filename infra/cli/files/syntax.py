"""YAML or JSON as one kind of tree, whose nodes know their lines and guess at nothing."""

import json
import re
from collections.abc import Iterator

import yaml
from yaml import MappingNode, Mark, Node, ScalarNode, SequenceNode

from infra.cli.files.source import TOO_DEEP, LineError, Source, check_json

# The tag of an unquoted YAML word, whose meaning depends on where it stands.
BARE = "bare"
# That of JSON's numbers, true, false and null.
LITERAL = "literal"
TEXT = "tag:yaml.org,2002:str"
LIST = "tag:yaml.org,2002:seq"
MAPPING = "tag:yaml.org,2002:map"

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}\n]|[^\s\[\]{},:"]+')
# Web pages and word processors leave these. YAML takes one for a letter, which changes the shape.
_FALSE_SPACE = re.compile(r"^ *(?:- *)?(?:[\w.-]+: *)?[\u00a0\u2007\u202f\u3000]")
_NEEDS_QUOTES = re.compile(r"(^|[:-]\s+)(\*(?![A-Za-z_])|@)")


class _Loader(yaml.BaseLoader):
    def resolve(self, kind: type[Node], value: str, implicit: tuple[bool, bool]) -> str:
        if kind is ScalarNode:
            return BARE if implicit[0] else TEXT
        return LIST if kind is SequenceNode else MAPPING


def read_tree(source: Source) -> Node | None:
    """None for a file with nothing in it."""
    try:
        # YAML all but includes JSON: it refuses tabs, and splits escaped emoji in two.
        if source.name.lower().endswith(".json") or _is_json(source):
            check_json(source)
            tokens = _json_tokens(source.text)
            return _json_node(*next(tokens), tokens)
        return _yaml_node(source)
    except RecursionError:
        raise source.failure(LineError(1, TOO_DEEP)) from None


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _is_json(source: Source) -> bool:
    try:
        json.loads(source.text, parse_int=str)
    except ValueError:
        return False
    return True


def _yaml_node(source: Source) -> Node | None:
    lines = source.text.split("\n")
    for number, text in enumerate(lines, 1):
        if found := _FALSE_SPACE.match(text):
            message = f"U+{ord(found[0][-1]):04X} only looks like a space; type a plain one"
            raise source.failure(LineError(number, message))
    try:
        documents: list[Node] = list(yaml.compose_all(source.text, _Loader))
    except yaml.MarkedYAMLError as error:
        raise source.failure(_yaml_fault(error, lines)) from None
    except yaml.reader.ReaderError as error:
        line = source.text.count("\n", 0, error.position) + 1
        message = f"the character U+{error.character:04X} cannot stand in YAML; remove it"
        raise source.failure(LineError(line, message)) from None
    filled = [document for document in documents if document.value != ""]
    if len(filled) > 1:
        message = "a second document starts here; put all jobs under one `jobs:`"
        raise source.failure(LineError(line_of(filled[1]), message))
    return filled[0] if filled else None


def _yaml_fault(error: yaml.MarkedYAMLError, lines: list[str]) -> LineError:
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    message = f"this is not YAML ({error.problem})"
    if error.context_mark and error.context_mark.line != index:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    if _NEEDS_QUOTES.search(lines[index].strip()):
        message += "; put a value that starts with * or @ in quotes"
    elif "\t" in lines[index]:
        message += "; write spaces instead of tabs"
    return LineError(index + 1, message)


def _json_tokens(text: str) -> Iterator[tuple[str, Mark]]:
    line = 0
    for found in _JSON_TOKEN.finditer(text):
        if found[0] == "\n":
            line += 1
        else:
            yield found[0], Mark("", found.start(), line, 0, None, 0)


def _json_node(token: str, mark: Mark, rest: Iterator[tuple[str, Mark]]) -> Node:
    """The text is known to be JSON."""
    if token.startswith('"'):
        return ScalarNode(TEXT, json.loads(token), mark)
    if token not in "[{":
        return ScalarNode(LITERAL, token, mark)
    items = []
    while (following := next(rest))[0] not in "]}":
        items.append(_json_node(*following, rest))
    if token == "[":
        return SequenceNode(LIST, items, mark)
    return MappingNode(MAPPING, list(zip(items[::2], items[1::2], strict=True)), mark)
