"""Environment variables as typed values, with errors that say what to write instead."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from domain.names import NAME


class SettingsError(Exception):
    """A setting is wrong or missing. The message is one line, and never quotes a secret."""


class Environment:
    """Typed reads of variables. An empty one counts as unset, as compose files leave them."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    def text(self, name: str) -> str:
        return self._environ.get(name, "").strip()

    def wrong(self, name: str, wanted: str) -> SettingsError:
        return SettingsError(f"{name} is {self.text(name)!r}: write {wanted}")

    def name(self, name: str, default: str) -> str:
        value = self.text(name) or default
        if not NAME.fullmatch(value):
            raise self.wrong(name, "up to 64 letters, digits, '-' and '_'")
        return value

    def choice(self, name: str, default: str, choices: tuple[str, ...]) -> str:
        value = self.text(name).lower() or default
        if value not in choices:
            raise self.wrong(name, "one of " + ", ".join(choices))
        return value

    def flag(self, name: str) -> bool:
        value = self.text(name).lower()
        if value not in ("", "true", "false", "1", "0", "yes", "no"):
            raise self.wrong(name, "true or false")
        return value in ("true", "1", "yes")

    def count(self, name: str, default: int, most: int) -> int:
        value = self._number(name, default)
        if not (1 <= value <= most and value == int(value)):
            raise self.wrong(name, f"a whole number from 1 to {most}")
        return int(value)

    def duration(self, name: str, default: int, least: int) -> int:
        seconds = self._number(name, default / 1000)
        if not least <= seconds <= 3600:
            raise self.wrong(name, f"a number of seconds from {least} to 3600")
        return round(seconds * 1000)

    def days(self, name: str, default: float) -> float:
        days = self._number(name, default)
        if not 0 < days <= 18_250:
            raise self.wrong(name, "a number of days above 0 and up to 18250, such as 7 or 0.5")
        return days

    def file(self, name: str) -> str | None:
        value = self.text(name)
        if value and not (os.access(value, os.R_OK) and Path(value).is_file()):
            raise self.wrong(name, "the path of a file that can be read")
        return value or None

    def http_url(self, name: str, form: str) -> str | None:
        value = self.text(name)
        try:
            url = urlsplit(value)
            sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            sound = False
        if value and not sound:
            raise SettingsError(f"{name} is not an http(s) URL: write {form}")
        return value or None

    def _number(self, name: str, default: float) -> float:
        """NaN for what is no number, which then fails every range."""
        try:
            return float(self.text(name) or default)
        except ValueError:
            return math.nan
