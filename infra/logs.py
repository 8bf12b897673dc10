"""Logs on stderr: JSON lines for collectors, or text for a person at a terminal.

Whatever is passed as `extra={"tenant": ..., "job": ..., "run": ...}` becomes fields of the line.
"""

import json
import logging
from datetime import UTC, datetime

from infra.settings import Settings

# We report a store's absence ourselves, once; these would report it on every try.
_LIBRARY_LEVELS = {
    "asyncio": logging.WARNING,
    "clickhouse_connect": logging.CRITICAL,
    "gunicorn.error": logging.WARNING,
    "kafka": logging.CRITICAL,
    "psycopg": logging.ERROR,
    "urllib3.connectionpool": logging.ERROR,
}
_BUILT_IN_FIELDS = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}


def configure(settings: Settings) -> None:
    """Called once in each process. The supervisor does it for its children."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if settings.log_format == "json" else Text())
    logging.basicConfig(level=settings.log_level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name, level in _LIBRARY_LEVELS.items():
        logging.getLogger(name).setLevel(level)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **_extra(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _extra(record).items())
        time = self.formatTime(record, "%H:%M:%S")
        line = f"{time} {record.levelname.lower():<7} {record.message}{fields}"
        # A user's text must not forge a line or steer the terminal.
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


def _extra(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _BUILT_IN_FIELDS}
