"""The connection, tenant and time with which every query runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from domain.times import Duration, Instant

Row: TypeAlias = dict[str, Any]


class RowSource(Protocol):
    """The port through which queries read ClickHouse."""

    def rows(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
        """Runs a query, in which each `%(name)s` is replaced by that parameter, quoted.

        Times are returned as text in the API's format.
        """


@dataclass(frozen=True)
class QueryContext:
    """One tenant's access to ClickHouse, for the duration of one API request."""

    source: RowSource
    # None for the operator, who sees every tenant.
    tenant: str | None
    now: Instant
    # How long runs stay in history.
    retention: Duration

    @property
    def scope(self) -> str:
        """The SQL condition that restricts a query to the tenant."""
        return "true" if self.tenant is None else "tenant = %(tenant)s"

    def rows(self, query: str, **parameters: object) -> list[Row]:
        """Runs a query, supplying the `tenant` parameter that `scope` refers to."""
        return self.source.rows(query, {"tenant": self.tenant, **parameters})
