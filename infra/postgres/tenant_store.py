"""Wraps a cell's store for one command, so that it never answers for a tenant that has moved."""

from collections.abc import Iterator
from contextlib import contextmanager

from commands.ports import Elsewhere, PartlyDone
from domain.errors import RequestError
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore


class TenantStore:
    """A `Store` whose sessions raise `Elsewhere` unless the tenant is in this cell.

    A tenant of None stands for a command on all tenants.
    """

    def __init__(self, store: PostgresStore, tenant: str | None) -> None:
        self._store = store
        self._tenant = tenant
        self._has_committed = False

    @contextmanager
    def transaction(self) -> Iterator[PostgresSession]:
        with self._store.transaction() as session:
            self._admit(session)
            yield session
        self._has_committed = True

    @contextmanager
    def session(self) -> Iterator[PostgresSession]:
        # A move waits only for transactions, so the tenant is checked before and after the session.
        with self._store.session() as session:
            self._admit(session)
            try:
                yield session
            except RequestError:
                self._admit(session)
                raise
            self._admit(session)

    def _admit(self, session: PostgresSession) -> None:
        try:
            session.fence.admit(self._tenant)
        except Elsewhere as error:
            if self._has_committed:
                raise PartlyDone(str(error)) from None
            raise
