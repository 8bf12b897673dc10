"""Runs statements with `$1` parameters, and packs the arrays that are passed to them.

psycopg's own adapters take about twice the CPU time for the arrays of a claim
(benchmarks/libraries/arrays.py).
"""

import struct
from collections.abc import Collection, Iterable
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.pq import Format

_BYTEA, _TEXT, _UUID = (psycopg.adapters.types[name] for name in ("bytea", "text", "uuid"))
_length = struct.Struct("!i").pack
_NULL = _length(-1)
_UUID_LENGTH = _length(16).hex()


class Sql:
    """Call it with a statement and its parameters to run it on a connection and get the rows."""

    def __init__(self, connection: psycopg.Connection) -> None:
        self._connection = connection

    def __call__(self, statement: str, *params: object) -> list[Any]:
        with psycopg.RawCursor(self._connection) as cursor:
            cursor.execute(statement, params, prepare=True, binary=True)
            return cursor.fetchall() if cursor.rownumber is not None else []


def literals(values: Iterable[float | str | None]) -> str:
    """Returns an array literal of numbers, booleans or ids. It is not safe for users' text."""
    return "{" + ",".join(map(str, values)).replace("None", "NULL") + "}"


def uuids(values: Collection[str]) -> "_Uuids":
    """Returns a `uuid[]` parameter, in Postgres's binary format."""
    digits = _UUID_LENGTH.join(["", *values]).replace("-", "")
    return _Uuids(_header(len(values), _UUID.oid) + bytes.fromhex(digits))


def blobs(values: Collection[bytes]) -> "_Blobs":
    """Returns a `bytea[]` parameter, in Postgres's binary format."""
    return _Blobs(
        _header(len(values), _BYTEA.oid) + b"".join([_length(len(v)) + v for v in values])
    )


def texts(values: Collection[str | None]) -> "_Texts":
    """Returns a `text[]` parameter, in Postgres's binary format. It is safe for any text."""
    packed = {value: _text(value) for value in set(values)}
    return _Texts(_header(len(values), _TEXT.oid) + b"".join(map(packed.__getitem__, values)))


def _header(count: int, oid: int) -> bytes:
    # The fields are: one dimension, nulls allowed, the items' type, the length, the first index.
    return struct.pack("!iiiii", 1, 1, oid, count, 1)


def _text(value: str | None) -> bytes:
    if value is None:
        return _NULL
    encoded = value.encode()
    return _length(len(encoded)) + encoded


class _Blobs(bytes): ...


class _Texts(bytes): ...


class _Uuids(bytes): ...


class _BlobsDumper(Dumper):
    format = Format.BINARY
    oid = _BYTEA.array_oid

    def dump(self, obj: bytes) -> bytes:
        return obj


class _TextsDumper(_BlobsDumper):
    oid = _TEXT.array_oid


class _UuidsDumper(_BlobsDumper):
    oid = _UUID.array_oid


psycopg.adapters.register_dumper(_Uuids, _UuidsDumper)
psycopg.adapters.register_dumper(_Blobs, _BlobsDumper)
psycopg.adapters.register_dumper(_Texts, _TextsDumper)
