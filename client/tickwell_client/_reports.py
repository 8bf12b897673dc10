"""How an attempt ended, as a node is told it."""

from typing import Any

# Nodes keep 4 KiB, so more would only swell the batch.
_LONGEST_TEXT = 4096


def report_form(
    token: str,
    outcome: str,
    error: str | None = None,
    output: str | None = None,
    retry: bool = True,
) -> dict[str, Any]:
    texts = {"error": _sendable(error), "output": _sendable(output)}
    return {"token": token, "outcome": outcome, "retry": bool(retry), **texts}


def _sendable(text: object) -> str | None:
    """What JSON cannot hold would fail the other reports of its batch."""
    return None if text is None else str(text)[:_LONGEST_TEXT].encode(errors="replace").decode()
