"""A cell as one command sees it: it raises Elsewhere rather than answer for a tenant it lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from commands.ports import Elsewhere
from domain.errors import RequestError, Unavailable
from infra.postgres.session import PostgresSession
from infra.postgres.store import PostgresStore


class PartlyDone(Unavailable):
    """The tenant left in mid-command. Only the caller can tell whether to do it all again."""


class TenantStore:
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
        # With no transaction for a move to wait for, the tenant must be here before and after.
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
