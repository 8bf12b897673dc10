"""The ids of event streams. All are UUIDs in lower case, derived and never drawn at random.

A run's id begins with its time, so new events land at the end of the index and old ones are
pruned by range. A job's begins with `ff` and a digest of its tenant, so a tenant's jobs are one
range. A tenant's begins with `fe`, and so do those of its throttles.
"""

import re
from functools import lru_cache
from hashlib import blake2b

from domain.times import Instant

FIRST_ID = "00000000-0000-0000-0000-000000000000"
FIRST_TENANT_STREAM = "fe000000-0000-0000-0000-000000000000"
FIRST_JOB_STREAM = "ff000000-0000-0000-0000-000000000000"
LAST_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff"

_RUN_ID = re.compile(r"[0-9a-e][0-9a-f]{7}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def run_id(time: Instant, seed: str) -> str:
    """The same time and seed give the same id, so a run cannot be created twice."""
    return _uuid(f"{time:012x}{_digest(f'{time}/{seed}', 10)}")


def is_run_id(text: str) -> bool:
    return _RUN_ID.fullmatch(text) is not None


def time_of(run: str) -> Instant:
    return int(run[:8] + run[9:13], 16)


def first_run_id(time: Instant) -> str:
    """Sorts before the id of every run of that time."""
    return _uuid(f"{max(time, 0):012x}{0:020x}")


# Cached for the length of a batch, in which each step asks again.
@lru_cache(maxsize=16_384)
def job_stream(tenant: str, job_id: str) -> str:
    return _uuid(_job_prefix(tenant) + _digest(f"{tenant}/{job_id}", 11))


def job_streams_of(tenant: str) -> tuple[str, str]:
    """The range that holds the tenant's jobs. Rarely, another tenant shares it."""
    return _uuid(_job_prefix(tenant) + "0" * 22), _uuid(_job_prefix(tenant) + "f" * 22)


def tenant_stream(tenant: str) -> str:
    return _uuid("fe" + _digest(tenant, 15))


@lru_cache(maxsize=16_384)
def throttle_stream(tenant: str, name: str) -> str:
    return _uuid("fe" + _digest(f"{tenant}/throttles/{name}", 15))


def is_tenant_stream(stream: str) -> bool:
    return stream.startswith("fe")


def key_id(tenant: str, key: str, job: str = "") -> str:
    """Stands for an idempotency key: a tenant's, or with `job` that of one job's triggers."""
    return _uuid(_digest(f"{tenant}/{job}/{key}", 16))


@lru_cache(maxsize=65_536)
def _job_prefix(tenant: str) -> str:
    return "ff" + _digest(tenant, 4)


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()


def _uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
