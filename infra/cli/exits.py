"""Exit codes. Scripts rely on them, so they never change."""

from enum import IntEnum
from typing import IO, Any

import click

from infra.cli.terminal import block


class Exit(IntEnum):
    ERROR = 1
    NOT_FOUND = 3  # 2 is click's, for a wrong command line.
    UNAVAILABLE = 4
    RUN_UNSUCCESSFUL = 5
    DONE_IN_PART = 6
    INTERRUPTED = 130


class Failure(click.ClickException):
    def __init__(self, message: str, code: Exit = Exit.ERROR) -> None:
        super().__init__(message)
        self.exit_code = code  # type: ignore[misc]

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"Error: {block(self.message, indent=7)}", file, err=True)
