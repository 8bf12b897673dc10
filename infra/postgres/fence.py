"""Keeps a transaction away from the tenants that are not this cell's to change.

Every transaction begins by reading the moves that are under way. It holds a lock from then on
that blocks nobody, and by which a move can wait for all that began before its latest stage.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, TypeAlias

from commands.ports import Elsewhere
from domain.events import Event, tenant_of
from domain.run.events import RunEvent
from infra.postgres.driver.sql import Sql, texts, uuids

# In the cell that a tenant leaves: here, copying, frozen, left, clearing, gone.
# In the cell that it goes to: arriving, here.
Stage: TypeAlias = Literal["here", "copying", "frozen", "left", "clearing", "gone", "arriving"]

_UNFINISHED = "FROM moves WHERE stage NOT IN ('here', 'gone')"
READ_MOVES = f"LOCK moves IN ROW SHARE MODE; SELECT tenant, stage, cell {_UNFINISHED}".encode()
# For statements that look for work outside a transaction.
MOVING_TENANTS = f"ARRAY(SELECT tenant {_UNFINISHED})"
SHUT_TENANTS = f"ARRAY(SELECT tenant {_UNFINISHED} AND stage <> 'copying')"
_OPEN: tuple[Stage, ...] = ("here", "copying")


class Fence:
    def __init__(
        self, sql: Sql, moves: Iterable[tuple[str, Stage, str]] = (), mover_of: str | None = None
    ) -> None:
        self._sql = sql
        self._moves = {tenant: (stage, cell) for tenant, stage, cell in moves}
        self.moving = self._moves.keys()
        self.shut = {t for t, (stage, _) in self._moves.items() if stage not in _OPEN} - {mover_of}

    def elsewhere(self, tenants: Collection[str]) -> dict[str, Elsewhere]:
        rows = self._sql(
            "SELECT tenant, stage, cell FROM moves WHERE tenant = ANY($1)", texts(tenants)
        )
        # What was shut when the transaction began stays hidden from it.
        rows += [(tenant, *self._moves[tenant]) for tenant in self.shut.intersection(tenants)]
        return {row[0]: _elsewhere(*row) for row in rows if row[1] not in _OPEN}

    def admit(self, tenant: str | None) -> None:
        """None is all tenants, of which none may be between two cells."""
        if tenant is None:
            if rows := self._sql(f"SELECT tenant {_UNFINISHED} AND stage IN ('frozen', 'left')"):
                raise Elsewhere(rows[0][0], None)
        elif refusal := self.elsewhere([tenant]).get(tenant):
            raise refusal

    def note(self, events: Sequence[Event]) -> None:
        """Tell each move what it must copy again."""
        if not self._moves:
            return
        changed = set()
        for event in events:
            if (tenant := tenant_of(event)) in self.shut:
                raise _elsewhere(tenant, *self._moves[tenant])
            if tenant in self._moves:
                changed.add((tenant, event.originator_id))
                if isinstance(event, RunEvent):
                    # The job's cursor moves with its runs.
                    changed.add((tenant, event.run.job_stream))
        if changed:
            tenants, streams = zip(*changed, strict=True)
            self._sql(
                "INSERT INTO changed_streams (tenant, stream) SELECT * FROM unnest($1, $2::uuid[])",
                texts(tenants),
                uuids(streams),
            )


def _elsewhere(tenant: str, stage: Stage, cell: str) -> Elsewhere:
    return Elsewhere(tenant, None if stage == "frozen" else cell)
