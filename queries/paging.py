"""Keyset pagination. A cursor is the sort key of a page's last item, so new rows shift no page."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeAlias, TypeVar

from msgspec import DecodeError, Meta, json

from domain.errors import Invalid

# A cursor is user input, so its numbers are limited to the range of ClickHouse's times.
CursorInstant: TypeAlias = Annotated[int, Meta(ge=-(10**14), le=10**15)]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One page of a list. `next_cursor` is None on the last page."""

    items: list[Item]
    next_cursor: str | None


def page(found: Sequence[Item], limit: int, key: Callable[[Item], object]) -> Page[Item]:
    """Returns the first `limit` items as a page, with a cursor if `found` has more than that.

    Callers therefore fetch `limit + 1` items. `key` returns an item's sort key.
    """
    if len(found) <= limit:
        return Page(list(found), None)
    cursor = urlsafe_b64encode(json.encode(key(found[limit - 1]))).decode().rstrip("=")
    return Page(list(found[:limit]), cursor)


def decode_cursor(cursor: str, key_type: type[Item]) -> Item:
    """Returns the sort key in a cursor. Raises Invalid if it holds no key of that type."""
    try:
        return json.decode(urlsafe_b64decode(cursor + "==="), type=key_type)
    except (DecodeError, ValueError, RecursionError):
        raise Invalid(
            "cursor", "this is not a cursor of this list; send the `next_cursor` of its last page"
        ) from None
