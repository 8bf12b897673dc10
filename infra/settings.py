"""A node's settings, read once from the environment.

To add one: a field on `Settings`, a line in `from_env`, and a row in docs/processes.md.
"""

import ipaddress
import math
import os
import re
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from domain.names import MAIN_CELL, NAME
from domain.times import DAY, Duration
from infra.environment import Environment
from infra.environment import SettingsError as SettingsError

ROLES = ("commands", "queries", "scheduler", "relay", "projector")
POSTGRES_ROLES = frozenset({"commands", "scheduler", "relay"})
CLICKHOUSE_ROLES = frozenset({"queries", "projector"})
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8420
# For a new store. One that exists keeps what it has, unless the variable is set.
DEFAULT_HISTORY_DAYS = 90
DEFAULT_KAFKA_PARTITIONS = 4
DEFAULT_KAFKA_RETENTION_DAYS = 7

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_POSTGRES_FORM = "postgresql://user:password@host:5432/database"
_CLICKHOUSE_FORM = "http://user:password@host:8123"
_KAFKA_PROTOCOLS = ("plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
_SASL_MECHANISMS = ("plain", "scram-sha-256", "scram-sha-512")
_LEVELS = ("debug", "info", "warning", "error")
_SHORTEST_SECRET = 32  # bytes


@dataclass(frozen=True, kw_only=True)
class Settings:
    roles: frozenset[str] = frozenset(ROLES)
    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    cells: dict[str, str] = field(default_factory=dict, repr=False)  # name to Postgres URL
    clickhouse_url: str | None = field(default=None, repr=False)
    clickhouse_ca_file: str | None = None
    clickhouse_cluster: str | None = None
    kafka_servers: tuple[str, ...] = ()
    kafka_prefix: str = "tickwell"
    kafka_partitions: int | None = None
    kafka_topics_per_tenant: int = 100
    kafka_replication: int | None = None  # None leaves it to the brokers
    kafka_retention_days: float | None = None
    kafka_security_protocol: str = "PLAINTEXT"
    kafka_ca_file: str | None = None
    kafka_cert_file: str | None = None
    kafka_key_file: str | None = None
    kafka_sasl_mechanism: str = "PLAIN"
    kafka_username: str | None = None
    kafka_password: str | None = field(default=None, repr=False)
    lease: int = 10_000  # ms
    drain: int = 25_000  # ms
    fresh_wait: int = 5_000  # ms
    allowed_networks: tuple[Network, ...] = ()
    history_days: float | None = None
    event_days: float = 7
    token_secret: str | None = field(default=None, repr=False)
    jwks_url: str | None = None
    token_audience: str | None = None
    token_issuer: str | None = None
    token_tenant_claim: str = "tenant"
    token_scope_claim: str | None = None  # None reads the usual ones together
    trust_proxy: bool = False
    ca_file: str | None = None
    processes: int = 1
    log_format: str = "json"
    log_level: str = "INFO"

    @classmethod
    def from_env(
        cls,
        environ: Mapping[str, str],
        roles: Collection[str] = ROLES,
        host: str = DEFAULT_HOST,
        port: int = DEFAULT_PORT,
    ) -> "Settings":
        """With no roles no store is required, which suits commands that take what is there."""
        env = Environment(environ)
        settings = cls(
            roles=_roles(roles),
            host=host,
            port=port,
            cells=_cells(env),
            clickhouse_url=_clickhouse_url(env),
            clickhouse_ca_file=env.file("TICKWELL_CLICKHOUSE_CA_FILE"),
            clickhouse_cluster=_clickhouse_cluster(env),
            kafka_servers=_kafka_servers(env),
            kafka_prefix=env.name("TICKWELL_KAFKA_PREFIX", cls.kafka_prefix),
            kafka_partitions=_count_if_set(env, "TICKWELL_KAFKA_PARTITIONS", most=1024),
            kafka_replication=_count_if_set(env, "TICKWELL_KAFKA_REPLICATION", most=15),
            kafka_retention_days=_days_if_set(env, "TICKWELL_KAFKA_RETENTION_DAYS"),
            kafka_topics_per_tenant=env.count(
                "TICKWELL_KAFKA_TOPICS_PER_TENANT", cls.kafka_topics_per_tenant, 100_000
            ),
            kafka_security_protocol=_kafka_security_protocol(env),
            kafka_ca_file=env.file("TICKWELL_KAFKA_CA_FILE"),
            kafka_cert_file=env.file("TICKWELL_KAFKA_CERT_FILE"),
            kafka_key_file=env.file("TICKWELL_KAFKA_KEY_FILE"),
            kafka_sasl_mechanism=env.choice(
                "TICKWELL_KAFKA_SASL_MECHANISM", "plain", _SASL_MECHANISMS
            ).upper(),
            kafka_username=env.text("TICKWELL_KAFKA_USERNAME") or None,
            kafka_password=environ.get("TICKWELL_KAFKA_PASSWORD") or None,
            lease=env.duration("TICKWELL_LEASE_SECONDS", cls.lease, least=1),
            drain=env.duration("TICKWELL_DRAIN_SECONDS", cls.drain, least=0),
            fresh_wait=env.duration("TICKWELL_FRESH_WAIT_SECONDS", cls.fresh_wait, least=1),
            allowed_networks=_allowed_networks(env),
            history_days=_days_if_set(env, "TICKWELL_HISTORY_DAYS"),
            event_days=env.days("TICKWELL_EVENT_DAYS", cls.event_days),
            token_secret=environ.get("TICKWELL_TOKEN_SECRET") or None,
            jwks_url=env.http_url("TICKWELL_JWKS_URL", "https://host/.well-known/jwks.json"),
            token_audience=env.text("TICKWELL_TOKEN_AUDIENCE") or None,
            token_issuer=env.text("TICKWELL_TOKEN_ISSUER") or None,
            token_tenant_claim=env.text("TICKWELL_TOKEN_TENANT_CLAIM") or cls.token_tenant_claim,
            token_scope_claim=env.text("TICKWELL_TOKEN_SCOPE_CLAIM") or None,
            trust_proxy=env.flag("TICKWELL_TRUST_PROXY"),
            ca_file=env.file("TICKWELL_CA_FILE"),
            processes=env.count("TICKWELL_PROCESSES", min(_usable_cores(), 8), most=256),
            log_format=env.choice("TICKWELL_LOG_FORMAT", cls.log_format, ("json", "text")),
            log_level=env.choice("TICKWELL_LOG_LEVEL", "info", _LEVELS).upper(),
        )
        settings._require_stores()
        if roles:
            settings._require_sound_tokens()
        return settings

    def target_topic_prefix(self, tenant: str) -> str:
        """How the names of the tenant's Kafka topics begin, and those of no other tenant."""
        return f"{self.kafka_prefix}.out.{tenant}."

    @property
    def history(self) -> Duration | None:
        """How long history is kept, or None if the stored value is to apply."""
        return round(self.history_days * DAY) if self.history_days else None

    @property
    def process_name(self) -> str:
        """What the calling process goes by, as the holder of a lease or a duty."""
        return f"{socket.gethostname()}:{self.port}/{os.getpid()}"

    @property
    def needs_postgres(self) -> bool:
        return bool(self.roles & POSTGRES_ROLES)

    @property
    def needs_clickhouse(self) -> bool:
        relays_directly = "relay" in self.roles and not self.kafka_servers
        return relays_directly or bool(self.roles & CLICKHOUSE_ROLES)

    @property
    def checks_callers(self) -> bool:
        return bool(self.token_secret or self.jwks_url or self.trust_proxy)

    def _require_sound_tokens(self) -> None:
        if self.token_secret:
            check_token_secret(self.token_secret)
        if not self.jwks_url:
            return
        if not (self.token_audience and self.token_issuer):
            raise SettingsError(
                "TICKWELL_JWKS_URL needs both TICKWELL_TOKEN_AUDIENCE and TICKWELL_TOKEN_ISSUER,"
                " since the same keys may sign tokens for others: set them to the `aud` and `iss`"
                " of your tokens"
            )
        url = urlsplit(self.jwks_url)
        if url.scheme != "https" and not is_loopback(url.hostname or ""):
            raise SettingsError(
                "TICKWELL_JWKS_URL is plain http to another machine, so anyone on the way could"
                " swap the keys: write an https URL"
            )

    def _require_stores(self) -> None:
        if self.needs_postgres and not self.cells:
            raise SettingsError(
                f"TICKWELL_POSTGRES_URL is not set, and the role {min(self.roles & POSTGRES_ROLES)}"
                f" needs it: write {_POSTGRES_FORM}, or run `tickwell dev` for local servers"
            )
        if self.needs_clickhouse and not self.clickhouse_url:
            role = min(self.roles & CLICKHOUSE_ROLES, default="relay, with no Kafka,")
            raise SettingsError(
                f"TICKWELL_CLICKHOUSE_URL is not set, and the role {role} needs it:"
                f" write {_CLICKHOUSE_FORM}, or run `tickwell dev` for local servers"
            )


def check_token_secret(secret: str) -> None:
    if len(os.fsencode(secret)) < _SHORTEST_SECRET:
        raise SettingsError(
            f"TICKWELL_TOKEN_SECRET is under {_SHORTEST_SECRET} bytes, so it could be guessed from"
            " any token: make one with `openssl rand -hex 32`"
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _roles(roles: Collection[str]) -> frozenset[str]:
    for role in roles:
        if role not in ROLES:
            raise SettingsError(f"{role!r} is not a role: choose from {','.join(ROLES)}")
    return frozenset(roles)


def _cells(env: Environment) -> dict[str, str]:
    main, further = env.text("TICKWELL_POSTGRES_URL"), env.text("TICKWELL_CELLS").split()
    if not main:
        if further:
            raise SettingsError("TICKWELL_CELLS names further cells: set TICKWELL_POSTGRES_URL too")
        return {}
    cells = {MAIN_CELL: _postgres_url("TICKWELL_POSTGRES_URL", main)}
    for place, pair in enumerate(further, start=1):
        name, _, url = pair.partition("=")
        if not (url and NAME.fullmatch(name)):
            raise SettingsError(
                f"entry {place} of TICKWELL_CELLS is not name=URL: write eu={_POSTGRES_FORM},"
                " with spaces between entries"
            )
        if name in cells:
            raise SettingsError(
                f"TICKWELL_CELLS uses the name {name!r} again: give each cell its own"
                f" ({MAIN_CELL!r} is the one of TICKWELL_POSTGRES_URL)"
            )
        cells[name] = _postgres_url(f"the cell {name!r} of TICKWELL_CELLS", url)
    return cells


def _postgres_url(subject: str, url: str) -> str:
    if not url.startswith(("postgresql://", "postgres://")):
        raise SettingsError(f"{subject} is not a Postgres URL: write {_POSTGRES_FORM}")
    return url


def _clickhouse_url(env: Environment) -> str | None:
    url = env.http_url("TICKWELL_CLICKHOUSE_URL", _CLICKHOUSE_FORM)
    if url and not re.fullmatch(r"/?([A-Za-z_]\w*)?/?", urlsplit(url).path, re.ASCII):
        raise SettingsError(
            "the path of TICKWELL_CLICKHOUSE_URL names the database: write letters, digits"
            " and '_', or leave it out for 'tickwell'"
        )
    return url


def _clickhouse_cluster(env: Environment) -> str | None:
    name = "TICKWELL_CLICKHOUSE_CLUSTER"
    return env.name(name, "") if env.text(name) else None


def _count_if_set(env: Environment, name: str, most: int) -> int | None:
    return env.count(name, 1, most) if env.text(name) else None


def _days_if_set(env: Environment, name: str) -> float | None:
    return env.days(name, 1) if env.text(name) else None


def _kafka_security_protocol(env: Environment) -> str:
    protocol = env.choice("TICKWELL_KAFKA_SECURITY_PROTOCOL", "plaintext", _KAFKA_PROTOCOLS)
    login = ("TICKWELL_KAFKA_USERNAME", "TICKWELL_KAFKA_PASSWORD")
    if protocol.startswith("sasl") and not all(map(env.text, login)):
        raise SettingsError(f"Kafka's protocol {protocol} needs a login: set {' and '.join(login)}")
    return protocol.upper()


def _kafka_servers(env: Environment) -> tuple[str, ...]:
    servers = tuple(env.text("TICKWELL_KAFKA_SERVERS").replace(",", " ").split())
    for server in servers:
        match = re.fullmatch(r"[\w.:\[\]-]+:(\d{1,5})", server, re.ASCII)
        if not (match and 0 < int(match[1]) < 65_536):
            raise env.wrong("TICKWELL_KAFKA_SERVERS", "host:port pairs with commas between them")
    return servers


def _allowed_networks(env: Environment) -> tuple[Network, ...]:
    entries = env.text("TICKWELL_ALLOWED_NETWORKS").replace(",", " ").split()
    try:
        return tuple(ipaddress.ip_network(entry, strict=False) for entry in entries)
    except ValueError:
        raise env.wrong("TICKWELL_ALLOWED_NETWORKS", "CIDRs such as 10.0.0.0/8,fd00::/8") from None


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        # A container sees all of its host's cores; its share is in the cgroup.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores or 1, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores or 1
