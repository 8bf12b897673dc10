"""How an attempt ended, as a node is told it."""

from typing import Any

# Nodes keep 4 KiB, so more would only swell the batch.
_LONGEST_TEXT = 4096
_CUT_MARK = "[earlier output is left out]\n"


def report_form(
    token: str,
    outcome: str,
    error: str | None = None,
    output: str | None = None,
    retry: bool = True,
) -> dict[str, Any]:
    return {
        "token": token,
        "outcome": outcome,
        "retry": bool(retry),
        "error": None if error is None else _sendable(str(error)[:_LONGEST_TEXT]).decode(),
        "output": None if output is None else _end_of(str(output)),
    }


def _end_of(output: str) -> str:
    end = _sendable(output[-_LONGEST_TEXT - 1 :])
    if len(end) <= _LONGEST_TEXT:
        return end.decode()
    return _CUT_MARK + end[len(_CUT_MARK) - _LONGEST_TEXT :].decode(errors="ignore")


def _sendable(text: str) -> bytes:
    """What JSON cannot hold would fail the other reports of its batch. Nodes store no NUL."""
    return text.replace("\0", "\ufffd").encode(errors="replace")
