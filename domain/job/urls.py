"""Finds and masks the parts of a URL that may be secret keys, so that history hides them."""

import re

MASK = "***"

# ClickHouse applies these patterns too, so they keep to the syntax that RE2 shares.
ORIGIN = r"^(?:[^/?#]*//[^/?#]*)?"
LOGIN = r"//.*@"
LONG_PATH_PART = r"[^/]{20,}"
# Matches `name=value`. A query item of any other form may itself be a key, even if it ends in `=`.
NAMED_VALUE = r"^([^=]*=)=*[^=]"

_PARTS = re.compile(rf"({ORIGIN})([^?#]*)(\??)([^#]*)(#?)(.*)", re.DOTALL)
_LOGIN, _LONG_PATH_PART, _NAMED_VALUE = map(re.compile, (LOGIN, LONG_PATH_PART, NAMED_VALUE))


def masked_url(url: str) -> str:
    """Returns the URL, which may be relative, with its possible keys replaced by the mask.

    Those are a login, long parts of the path, the values of the query, and the fragment.
    """
    origin, path, question_mark, query, hash_mark, fragment = _parts(url)
    return (
        _LOGIN.sub(f"//{MASK}@", origin)
        + _LONG_PATH_PART.sub(MASK, path)
        + question_mark
        + "&".join(item and _name(item) + MASK for item in query.split("&"))
        + hash_mark
        + (fragment and MASK)
    )


def keys_in(url: str) -> list[tuple[str, str]]:
    """Returns each possible key in the path, query and fragment as (name or "", value)."""
    _, path, _, query, _, fragment = _parts(url)
    keys = [("", part) for part in _LONG_PATH_PART.findall(path)]
    for item in filter(None, [*query.split("&"), *fragment.split("&")]):
        name = _name(item)
        keys.append((name[:-1], item[len(name) :]))
    return keys


def has_mask(url: str) -> bool:
    """Whether the URL has the mask in place of a key, as one that was copied from history does."""
    return MASK in url and (
        MASK in _parts(url)[1].split("/") or any(value == MASK for _, value in keys_in(url))
    )


def _parts(url: str) -> tuple[str, ...]:
    match = _PARTS.match(url)
    assert match, "every part is optional"
    return match.groups()


def _name(item: str) -> str:
    """Returns the `name=` with which a query item begins, or "" if the item has no name."""
    named = _NAMED_VALUE.match(item)
    return named[1] if named else ""
