"""Reads payloads as JSON, without changing what they say."""

import json

from msgspec import Raw

from infra.cli.files.source import Source, check_json, read_source


class Members(tuple[tuple[str, object], ...]):
    """A JSON object's names and values, in their order and with any repeats."""


def read_payload(argument: str) -> Raw:
    """JSON, or @FILE. It is sent as written, so that 1.10 and long numbers stay what they are."""
    source = (
        read_source(argument[1:]) if argument.startswith("@") else Source("--payload", argument)
    )
    check_json(source)
    return Raw(source.text.strip().encode())


def parse_exactly(text: bytes) -> object:
    """Parses JSON, and loses only its spacing and the way in which its text is escaped.

    Each number is a `Raw` with its digits, and each object is `Members`.
    """

    def number(digits: str) -> Raw:
        return Raw(digits.encode())

    return json.loads(
        text.decode(), parse_int=number, parse_float=number, object_pairs_hook=Members
    )
