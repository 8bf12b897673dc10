"""What every query is given, and how lists are paged."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Protocol, TypeAlias, TypeVar

from msgspec import DecodeError, Meta, json

from domain.errors import Invalid
from domain.times import Duration, Instant

Row: TypeAlias = dict[str, Any]
Label: TypeAlias = tuple[str, str]
# A cursor comes from the caller, so its numbers are held to what ClickHouse's times can take.
CursorInstant: TypeAlias = Annotated[int, Meta(ge=-(10**14), le=10**15)]
Item = TypeVar("Item")


class Source(Protocol):
    def rows(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
        """Each `%(name)s` in the query becomes a quoted value. Times come as the API has them."""


@dataclass(frozen=True)
class Reading:
    """One tenant's view of the read models at one moment. With no `tenant`, the operator's."""

    source: Source
    tenant: str | None
    now: Instant
    history: Duration

    @property
    def scope(self) -> str:
        """The condition that keeps a query to the tenant."""
        return "true" if self.tenant is None else "tenant = %(tenant)s"

    def rows(self, query: str, **parameters: object) -> list[Row]:
        return self.source.rows(query, {"tenant": self.tenant, **parameters})


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next_cursor: str | None


def page(found: Sequence[Item], limit: int, key: Callable[[Item], object]) -> Page[Item]:
    """`found` holds more than `limit` items if there is a further page.

    A cursor is the sort key of the last item, so rows that arrive meanwhile shift nothing.
    """
    if len(found) <= limit:
        return Page(list(found), None)
    cursor = urlsafe_b64encode(json.encode(key(found[limit - 1]))).decode().rstrip("=")
    return Page(list(found[:limit]), cursor)


def key_in(cursor: str, form: type[Item]) -> Item:
    try:
        return json.decode(urlsafe_b64decode(cursor + "==="), type=form)
    except (DecodeError, ValueError, RecursionError):
        raise Invalid(
            "cursor", "this is not a cursor of this list; send the `next_cursor` of its last page"
        ) from None


def labelled(labels: Sequence[Label]) -> str:
    """The condition on the jobs `j` for the parameter `labels`, which holds these pairs."""
    if not labels:
        return "true"
    return "arrayAll(l -> mapContains(j.labels, l.1) AND j.labels[l.1] = l.2, %(labels)s)"
