"""How an attempt ended, as a node is told it."""

from typing import Any

# Nodes keep 4 KiB, so more would only swell the batch.
_MAX_TEXT = 4096
_MAX_WAIT_SECONDS = 366 * 24 * 3600
_TRUNCATION_NOTICE = "[earlier output is left out]\n"


def serialize_report(
    token: str,
    outcome: str,
    error: str | None = None,
    output: str | None = None,
    retry: bool = True,
    retry_after_seconds: float | None = None,
) -> dict[str, Any]:
    report: dict[str, Any] = {
        "token": token,
        "outcome": outcome,
        "retry": bool(retry),
        "error": None if error is None else _sendable(str(error)[:_MAX_TEXT]).decode(),
        "output": None if output is None else _tail_of(str(output)),
    }
    # A wait that is out of range would fail the other reports of its batch.
    if retry_after_seconds is not None and retry_after_seconds > 0:
        report["retry_after_seconds"] = min(retry_after_seconds, _MAX_WAIT_SECONDS)
    return report


def _tail_of(output: str) -> str:
    end = _sendable(output[-_MAX_TEXT - 1 :])
    if len(end) <= _MAX_TEXT:
        return end.decode()
    return _TRUNCATION_NOTICE + end[len(_TRUNCATION_NOTICE) - _MAX_TEXT :].decode(errors="ignore")


def _sendable(text: str) -> bytes:
    """What JSON cannot hold would fail the other reports of its batch. Nodes store no NUL."""
    return text.replace("\0", "\ufffd").encode(errors="replace")
