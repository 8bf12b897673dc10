"""Quotes a user's text in an error message."""

_MAX_LENGTH = 60


def quote(text: str) -> str:
    """Returns the text in quotes, cut to a readable length, with unprintable characters escaped."""
    return repr(text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "…")
