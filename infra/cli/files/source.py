"""A file's text, and what is wrong in it."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from infra.cli.exits import Failure

NOT_UTF8 = "this is not UTF-8; save the file in that encoding"
TOO_DEEP = "this is nested too deep; flatten it"


class LineError(NamedTuple):
    line: int
    message: str


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def cite(self, line_error: LineError) -> str:
        return f"{self.name}:{line_error.line}: {line_error.message}"

    def failure(self, *errors: LineError) -> Failure:
        return Failure("\n".join(map(self.cite, sorted(errors))))


def read_source(path: str, *, errors: str = "strict") -> Source:
    """`-` is standard input. A byte-order mark decides the encoding, which is otherwise UTF-8."""
    name = "<stdin>" if path == "-" else path
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        text = data.decode(json.detect_encoding(data), errors)
    except OSError as error:
        raise Failure(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Source(name, "").failure(LineError(line, NOT_UTF8)) from None
    return Source(name, text.replace("\r\n", "\n").replace("\r", "\n"))


def check_json(source: Source) -> None:
    def refuse(word: str) -> None:
        line = source.text.count("\n", 0, source.text.find(word)) + 1
        raise source.failure(
            LineError(line, f"{word} is not JSON; write null, or put it in quotes")
        )

    try:
        json.loads(source.text, parse_constant=refuse, parse_int=str)
    except json.JSONDecodeError as error:
        advice = "JSON has text in double quotes, no comments, and no comma after a last item"
        message = f"this is not JSON ({error.msg}, at column {error.colno}); {advice}"
        raise source.failure(LineError(error.lineno, message)) from None
    except RecursionError:
        raise source.failure(LineError(1, TOO_DEEP)) from None
