"""Reads and writes the limits and rate meters in the tables `tenants` and `throttles`."""

from collections.abc import Collection, Mapping

from msgspec import msgpack

from commands.dispatch.lanes.names import lane_name
from commands.ports import Limiter
from domain.ids import throttle_stream
from domain.limits import Limits, Meter, Starts
from infra.postgres.driver.sql import Sql, blobs, literals, texts, uuids
from infra.postgres.mapper import decode_tenant, decode_throttle, encode
from infra.postgres.tables.run_rows import IN_FLIGHT_LANE

_decode_starts = msgpack.Decoder(tuple[Starts, ...]).decode

# A row that another transaction has locked comes back as nulls. A missing row is left out.
_LOCK = """
SELECT place, state, next_start_at, recent_starts
FROM unnest({keys}) WITH ORDINALITY AS asked (id, place) LEFT JOIN LATERAL (
    SELECT state, next_start_at, recent_starts FROM {table} WHERE {key} = id
    FOR NO KEY UPDATE SKIP LOCKED
) AS locked ON true
WHERE (SELECT true FROM {table} WHERE {key} = id)
"""
_SET_METERS = """
UPDATE {table} SET next_start_at = ($2::float8[])[array_position({keys}, {key})],
    recent_starts = ($3::bytea[])[array_position({keys}, {key})]
WHERE {key} = ANY({keys})
"""
_TENANTS = {"table": "tenants", "key": "name", "keys": "$1::text[]"}
_THROTTLES = {"table": "throttles", "key": "stream", "keys": "$1::uuid[]"}

_IN_FLIGHT = """
SELECT CASE WHEN name IS NULL
    THEN (SELECT count(*) FROM open_runs WHERE running AND tenant = whose)
    ELSE (SELECT count(*) FROM open_runs WHERE lane = name AND tenant = whose) END
FROM unnest($1, $2) WITH ORDINALITY AS asked (name, whose, place) ORDER BY place
"""


class Limiters:
    """Implements the port `Limiters`."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def lock(self, limiters: Collection[Limiter]) -> dict[Limiter, tuple[Limits, Meter]]:
        found = dict.fromkeys(limiters, (Limits(), Meter()))
        for names, own, keys in _by_table(limiters):
            for place, state, next_start_at, recent in self._sql(_LOCK.format_map(names), keys):
                limiter = own[place - 1]
                if state is None:
                    del found[limiter]
                else:
                    owner = decode_throttle(state) if limiter.throttle else decode_tenant(state)
                    found[limiter] = owner.limits, _meter(next_start_at, recent)
        return found

    def all_meters(self) -> dict[Limiter, Meter]:
        """Returns the meter of every tenant and throttle that has counted a start."""
        rows = self._sql(
            """
            SELECT name, NULL, next_start_at, recent_starts FROM tenants WHERE next_start_at > 0
            UNION ALL
            SELECT tenant, name, next_start_at, recent_starts FROM throttles WHERE next_start_at > 0
            """
        )
        return {Limiter(tenant, throttle): _meter(*meter) for tenant, throttle, *meter in rows}

    def set_meters(self, meters: Mapping[Limiter, Meter]) -> None:
        for names, own, keys in _by_table(meters):
            self._sql(
                _SET_METERS.format_map(names),
                keys,
                literals([meters[limiter].next_start_at for limiter in own]),
                blobs([encode(meters[limiter].recent) for limiter in own]),
            )

    def in_flight(self, limiters: Collection[Limiter]) -> dict[Limiter, int]:
        if not limiters:
            return {}
        rows = self._sql(
            _IN_FLIGHT,
            texts([name and lane_name(IN_FLIGHT_LANE, name) for _, name in limiters]),
            texts([tenant for tenant, _ in limiters]),
        )
        return {limiter: count for limiter, (count,) in zip(limiters, rows, strict=True)}


def _by_table(limiters: Collection[Limiter]) -> list[tuple[dict[str, str], list[Limiter], bytes]]:
    """Groups limiters by table. Each group has the table's SQL names, limiters and keys."""
    tables: list[tuple[dict[str, str], list[Limiter], bytes]] = []
    if own := [limiter for limiter in limiters if not limiter.throttle]:
        tables.append((_TENANTS, own, texts([tenant for tenant, _ in own])))
    if own := [limiter for limiter in limiters if limiter.throttle]:
        streams = [throttle_stream(tenant, name) for tenant, name in own if name]
        tables.append((_THROTTLES, own, uuids(streams)))
    return tables


def _meter(next_start_at: float, recent: bytes | None) -> Meter:
    return Meter(next_start_at, _decode_starts(recent) if recent else ())
