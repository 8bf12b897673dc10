"""The user's own text, shown back in a refusal."""

_LONGEST = 60


def quote(text: str) -> str:
    """Quoted, cut to a readable length, and with what cannot be printed escaped."""
    return repr(text if len(text) <= _LONGEST else text[:_LONGEST] + "…")
