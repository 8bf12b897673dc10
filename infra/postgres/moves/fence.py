"""Keeps a transaction from changing the tenants that are shut in this cell.

A tenant is shut in a cell while it is frozen there, is arriving there, has left, or is being
erased. Every transaction begins by reading the moves that are under way, and takes a lock that
blocks nobody. The lock shows in `pg_locks`, so a move can wait for the transactions that read an
earlier stage.
"""

from collections.abc import Collection, Iterable, Sequence

from commands.moves.ports import Stage
from commands.ports import BeingErased, Elsewhere
from domain.events import Event, tenant_of
from domain.run.events import RunEvent
from infra.postgres.driver.sql import Sql, texts, uuids

UNFINISHED_MOVES = "FROM moves WHERE stage NOT IN ('here', 'gone')"
READ_MOVES = f"LOCK moves IN ROW SHARE MODE; SELECT tenant, stage, cell {UNFINISHED_MOVES}".encode()
# Statements that look for work outside a transaction exclude tenants with these arrays.
MOVING_TENANTS = f"ARRAY(SELECT tenant {UNFINISHED_MOVES})"
SHUT_TENANTS = f"ARRAY(SELECT tenant {UNFINISHED_MOVES} AND stage <> 'copying')"
_OPEN: tuple[Stage, ...] = ("here", "copying")
_OPEN_TRANSACTIONS = """
SELECT virtualtransaction FROM pg_locks
WHERE relation = 'moves'::regclass AND mode = 'RowShareLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class Fence:
    """The moves that were under way when one transaction began."""

    def __init__(
        self, sql: Sql, moves: Iterable[tuple[str, Stage, str]] = (), mover_of: str | None = None
    ) -> None:
        self._sql = sql
        self._moves = {tenant: (stage, cell) for tenant, stage, cell in moves}
        self.moving = self._moves.keys()
        self.shut = {t for t, (stage, _) in self._moves.items() if stage not in _OPEN} - {mover_of}

    def elsewhere(self, tenants: Collection[str]) -> dict[str, Elsewhere | BeingErased]:
        rows = self._sql(
            "SELECT tenant, stage, cell FROM moves WHERE tenant = ANY($1)", texts(tenants)
        )
        # A tenant that was shut when the transaction began stays shut for that transaction.
        rows += [(tenant, *self._moves[tenant]) for tenant in self.shut.intersection(tenants)]
        return {row[0]: _elsewhere(*row) for row in rows if row[1] not in _OPEN}

    def admit(self, tenant: str | None) -> None:
        """Raises Elsewhere or BeingErased if the tenant is shut here.

        None stands for all tenants, and is refused while any of them is between two cells.
        """
        if tenant is None:
            if rows := self._sql(
                f"SELECT tenant {UNFINISHED_MOVES} AND stage IN ('frozen', 'left')"
            ):
                raise Elsewhere(rows[0][0], None)
        elif error := self.elsewhere([tenant]).get(tenant):
            raise error

    def open_transactions(self) -> set[str]:
        return {id for (id,) in self._sql(_OPEN_TRANSACTIONS)}

    def note(self, events: Sequence[Event]) -> None:
        """Notes the streams that a move must copy again. Raises Elsewhere for a shut tenant."""
        if not self._moves:
            return
        changed = set()
        for event in events:
            if (tenant := tenant_of(event)) in self.shut:
                raise _elsewhere(tenant, *self._moves[tenant])
            if tenant in self._moves:
                changed.add((tenant, event.originator_id))
                if isinstance(event, RunEvent):
                    # A change to a run may change its job's cursor, which has no event.
                    changed.add((tenant, event.run.job_stream))
        if changed:
            tenants, streams = zip(*changed, strict=True)
            self._sql(
                "INSERT INTO changed_streams (tenant, stream) SELECT * FROM unnest($1, $2::uuid[])",
                texts(tenants),
                uuids(streams),
            )


def _elsewhere(tenant: str, stage: Stage, cell: str) -> Elsewhere | BeingErased:
    if stage == "erasing":
        return BeingErased(tenant)
    return Elsewhere(tenant, None if stage == "frozen" else cell)
