"""ClickHouse over HTTP, for the projector and the queries. One is safe to share among threads."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

import clickhouse_connect
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import Error
from clickhouse_connect.driver.httputil import get_pool_manager
from msgspec import Struct, json
from urllib3.exceptions import HTTPError

from domain.errors import Invalid, Unavailable
from infra.settings import Settings
from projections.layout import Layout
from projections.projector import Rejected

log = logging.getLogger(__name__)

# Those that a server does not know are left out: it is older, and behaves so anyway.
_SETTINGS = {
    "date_time_output_format": "iso",
    "output_format_json_quote_64bit_integers": 0,
    "input_format_read_datetime_number_as_raw_value": 1,
    "input_format_parallel_parsing": 0,
    "output_format_parallel_formatting": 0,
    # Compiling stalls a query for up to a fifth of a second, which these never win back.
    "compile_expressions": 0,
    "compile_aggregate_expressions": 0,
    "compile_sort_description": 0,
    # An insert must be readable when it returns, and a repeated one must count: it may be a repair.
    "async_insert": 0,
    "distributed_foreground_insert": 1,
    "insert_deduplicate": 0,
    "deduplicate_insert": "disable",
    # The feeds need every version of a row, not only the latest in the insert.
    "optimize_on_insert": 0,
    # Each shard would otherwise store a sum of only its own runs.
    "parallel_distributed_insert_select": 0,
    "max_partitions_per_insert_block": 0,
    # Readers and writers prefer the same replica, so that a checkpoint is not seen before its rows.
    "load_balancing": "in_order",
    "prefer_localhost_replica": 0,
    "max_query_size": 4 * 2**20,
}
_KNOWN_SETTINGS = "SELECT name FROM system.settings WHERE name IN %(names)s"
# ClickHouse Cloud sends each request to any of its replicas, which may have yet to see an insert.
# A single server pays nothing for this.
_BEHIND_ONE_ADDRESS = {"select_sequential_consistency": 1}
# Outbox rows are deleted once an insert returns, so by then most replicas must have it.
_QUORUM = {"insert_quorum": "auto", "insert_quorum_parallel": 1, "insert_quorum_timeout": 20_000}
# What one question may cost, whoever asks it.
_QUERY_LIMITS = {
    "max_execution_time": 10,
    "max_memory_usage": 2**30,
    # Sorting and grouping go to disk before they reach the limit on memory.
    "max_bytes_before_external_group_by": 2**29,
}
_TOO_HEAVY = {159, 241}  # TIMEOUT_EXCEEDED, MEMORY_LIMIT_EXCEEDED
_NO_SCHEMA = {60, 81}  # UNKNOWN_TABLE, UNKNOWN_DATABASE
# The codes for a value that cannot be parsed or does not fit its column.
_BAD_ROW = {6, 25, 26, 27, 38, 41, 53, 69, 70, 72, 117, 131, 321, 349, 376, 407, 467, 469, 691}
_MANY_ROWS = 1500

_encoder = json.Encoder()
_decoder = json.Decoder(dict[str, Any])


class OldSchema(Unavailable):
    def __init__(self) -> None:
        super().__init__("ClickHouse's schema is missing or too old: run `tickwell migrate`")


class ClickHouse:
    """It connects at its first use, and raises Unavailable while the server is away."""

    def __init__(self, settings: Settings, timeout_seconds: int = 30) -> None:
        """`timeout_seconds` is how many seconds an answer may take."""
        self._url = urlsplit(settings.clickhouse_url or "")
        self._timeout_seconds = timeout_seconds
        self._pool = get_pool_manager(ca_cert=settings.clickhouse_ca_file, maxsize=16, num_pools=1)
        self._sources: dict[str, str] = {}
        self.layout = Layout(self._url.path.strip("/") or "tickwell", settings.clickhouse_cluster)

    def rows(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, bounded: bool = True
    ) -> list[dict[str, Any]]:
        """Each `%(name)s` in the query becomes a quoted value."""
        with self._reaching():
            try:
                answer = self._client.raw_query(
                    query,
                    dict(parameters or {}),
                    settings={"database": self.layout.database}
                    | (_QUERY_LIMITS if bounded else {}),
                    fmt="JSONEachRow",
                )
            except Error as error:
                if error.code in _TOO_HEAVY and "(total)" not in str(error):
                    raise Invalid(
                        "", "this query is too heavy; narrow it, such as with `from` and `to`"
                    ) from error
                raise
        return _decoder.decode_lines(answer)

    def server_rows(self, query: str, **parameters: str) -> list[dict[str, Any]]:
        """For the system tables, while the database may not exist yet."""
        with self._reaching():
            answer = self._client.raw_query(query, parameters, fmt="JSONEachRow")
        return _decoder.decode_lines(answer)

    def insert(self, table: str, rows: Sequence[Struct]) -> None:
        # msgspec writes JSON ten times as fast as the library turns rows into columns.
        with self._reaching():
            try:
                self._client.raw_insert(
                    f"`{self.layout.database}`.{table} {self._source(table, rows)}",
                    insert_block=_encoder.encode_lines(rows),
                    settings=self._quorum,
                    fmt="JSONEachRow",
                )
            except Error as error:
                if error.code in _BAD_ROW:
                    raise Rejected(f"{table} cannot hold this row: {error.name}") from error
                raise

    def execute(self, statement: str) -> None:
        """The statement names its own database, which may not exist yet."""
        with self._reaching():
            self._client.command(statement)

    def close(self) -> None:
        self._pool.clear()

    def _source(self, table: str, rows: Sequence[Struct]) -> str:
        """Many rows are parsed as plain strings, which is far cheaper than as LowCardinality."""
        if len(rows) < _MANY_ROWS:
            return ""
        if table not in self._sources:
            types = {row["name"]: row["type"] for row in self.rows(f"DESCRIBE {table}")}
            names = rows[0].__struct_fields__
            plain = ", ".join(f"{name} {_plain(types[name])}" for name in names)
            self._sources[table] = f"({', '.join(names)}) SELECT * FROM input($${plain}$$)"
        return self._sources[table]

    @cached_property
    def _quorum(self) -> dict[str, Any]:
        """The settings of an insert: a quorum where every shard has several replicas."""
        if not self.layout.cluster:
            return {}
        shards = self.server_rows(
            "SELECT count() AS replicas FROM system.clusters WHERE cluster = %(cluster)s"
            " GROUP BY shard_num",
            cluster=self.layout.cluster,
        )
        return dict(_QUORUM) if all(shard["replicas"] > 1 for shard in shards) else {}

    @cached_property
    def _client(self) -> Client:
        url = self._url
        client = clickhouse_connect.get_client(
            interface=url.scheme,
            host=url.hostname,
            port=url.port or (8443 if url.scheme == "https" else 8123),
            username=unquote(url.username or "default"),
            password=unquote(url.password or ""),
            pool_mgr=self._pool,
            compress=False,
            connect_timeout=2,
            send_receive_timeout=self._timeout_seconds,
            query_retries=0,
            # A session serves one query at a time.
            autogenerate_session_id=False,
            settings={"wait_end_of_query": 1},
        )
        settings = _SETTINGS if self.layout.cluster else _SETTINGS | _BEHIND_ONE_ADDRESS
        known = client.query(_KNOWN_SETTINGS, {"names": list(settings)}).result_rows
        for (name,) in known:
            client.set_client_setting(name, settings[name])
        return client

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (Error, HTTPError, OSError) as error:
            code = getattr(error, "code", None)
            if code in _NO_SCHEMA:
                raise OldSchema from error
            if code is None and "CERTIFICATE_VERIFY_FAILED" in f"{error} {error.__cause__}":
                raise Unavailable(
                    "ClickHouse's certificate is not trusted, or is for another host:"
                    " name its authority in TICKWELL_CLICKHOUSE_CA_FILE"
                ) from error
            if code is None:
                raise Unavailable("ClickHouse cannot be reached") from error
            # The server's own words may quote rows and addresses, so a caller gets only the name.
            log.debug("ClickHouse said: %s", error)
            name = getattr(error, "name", None) or code
            raise Unavailable(f"ClickHouse answered with the error {name}") from error


def _plain(column_type: str) -> str:
    inner = column_type.removeprefix("LowCardinality(")
    return column_type if inner == column_type else inner.removesuffix(")")
