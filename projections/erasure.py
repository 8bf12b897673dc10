"""Which rows belong to an erased tenant, both among those that arrive and those that are stored.

A batch says which cell its rows were read from, and when. If that was no later than the tenant's
tombstone from that cell, the rows are erased ones. Later rows belong to the name's next use. Both
times are by that cell's clock, so cells' clocks need not agree.
"""

import re
from base64 import b64decode
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from projections import tables
from projections.batch import Batch, SetAside, Tombstone
from projections.layout import Table

# These tables, and the fields of a batch that fill them, hold only the names of tenants and cells.
# They outlast an erasure, as the tenant's placement does.
KEPT = ("homes", "tombstones")

# Every other table with a column `tenant` is purged, so a new table needs no entry here.
PURGED_TABLES = [
    item.name
    for item in chain(*tables.MIGRATIONS)
    if isinstance(item, Table) and re.search(r"\btenant ", item.columns) and item.name not in KEPT
]
_ROW_FIELDS = [
    name
    for name in Batch.__struct_fields__
    if isinstance(getattr(Batch(), name), list) and name not in (*KEPT, "checkpoints", "set_aside")
]


def has_rows(batch: Batch) -> bool:
    """Returns whether the batch has anything that an erasure could apply to."""
    return any(getattr(batch, name) for name in (*_ROW_FIELDS, "set_aside"))


def without_erased(batch: Batch, tombstones: Iterable[Tombstone]) -> Batch:
    """Returns the batch without the rows that were read before their tenant was erased."""
    # A record of the first release names no cell, and is older than any erasure.
    erased = [
        each
        for each in tombstones
        if batch.cell in ("", each.cell) and batch.read_at <= each.deleted_at
    ]
    if not erased:
        return batch
    tenants = {each.tenant for each in erased}
    rows = {
        name: [row for row in getattr(batch, name) if row.tenant not in tenants]
        for name in _ROW_FIELDS
    }
    set_aside = [each for each in batch.set_aside if not _is_erased(each, erased)]
    return replace(batch, set_aside=set_aside, **rows)


def reused_names(batch: Batch, tombstones: Iterable[Tombstone]) -> set[str]:
    """Returns those of the tombstones' tenants whose next use has rows in the batch."""
    older = {t.tenant for t in tombstones if t.cell == batch.cell and t.deleted_at < batch.read_at}
    if not older:
        return older
    return older & {row.tenant for name in _ROW_FIELDS for row in getattr(batch, name)}


def of_tenants(tenants: Iterable[str]) -> str:
    """Returns the SQL condition for these tenants' rows."""
    return f"tenant IN {_array(tenants)}"


def set_aside_of(tombstones: Collection[Tombstone]) -> str:
    """Returns the SQL condition for the erased rows of `set_aside`. It mirrors `_is_erased`."""
    signs = _array(_sign_of(each.tenant) for each in tombstones)
    streams = _array(stream for each in tombstones for stream in each.set_aside)
    return (
        f"if(kind = 'record', multiSearchAny(tryBase64Decode(body), {signs}),"
        f" has({streams}, splitByChar('/', body)[2]))"
    )


def _is_erased(aside: SetAside, tombstones: Collection[Tombstone]) -> bool:
    if aside.kind == "event":
        streams = {stream for each in tombstones for stream in each.set_aside}
        return not streams.isdisjoint(aside.body.split("/"))
    with suppress(ValueError):
        record = b64decode(aside.body)
        return any(_sign_of(each.tenant).encode() in record for each in tombstones)
    return False


def _sign_of(tenant: str) -> str:
    """Returns the text by which a tenant's row is known in a record that cannot be decoded."""
    return f'"tenant":"{tenant}"'


def _array(texts: Iterable[str]) -> str:
    escaped = (text.replace("\\", "\\\\").replace("'", "\\'") for text in texts)
    return "[" + ", ".join(f"'{text}'" for text in escaped) + "]"
