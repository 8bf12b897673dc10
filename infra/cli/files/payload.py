"""The value of --payload."""

from msgspec import Raw

from infra.cli.files.source import Source, check_json, read_source


def read_payload(argument: str) -> Raw:
    """JSON, or @FILE. It is sent as written, so that 1.10 and long numbers stay what they are."""
    source = (
        read_source(argument[1:]) if argument.startswith("@") else Source("--payload", argument)
    )
    check_json(source)
    return Raw(source.text.strip().encode())
