"""The ids of event streams. A stream is the events of one aggregate, such as a job or a run.

Every id is a lower-case UUID that is derived from what it identifies. A run's id begins with its
time, so new events land at the end of the index and old ones are pruned by range. A job's begins
with `ff` and a digest of its tenant, so a tenant's jobs form one range. The ids of tenants and
throttles begin with `fe`, and those of calendars with `fd`.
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
    """Returns the same id for the same time and seed, so that a run cannot be created twice."""
    return _uuid(f"{time:012x}{_digest(f'{time}/{seed}', 10)}")


def is_run_id(text: str) -> bool:
    return _RUN_ID.fullmatch(text) is not None


def time_of(run: str) -> Instant:
    """Returns the time with which a run's id begins."""
    return int(run[:8] + run[9:13], 16)


def first_run_id(time: Instant) -> str:
    """Returns an id that sorts before those of all runs of that time, as a bound for scans."""
    return _uuid(f"{max(time, 0):012x}{0:020x}")


# Cached because every step of a batch asks again for the stream of each of its jobs.
@lru_cache(maxsize=16_384)
def job_stream(tenant: str, job_id: str) -> str:
    return _uuid(_job_prefix(tenant) + _digest(f"{tenant}/{job_id}", 11))


def job_streams_of(tenant: str) -> tuple[str, str]:
    """Returns the first and last id of the range that holds a tenant's job streams.

    Rarely, two tenants share a range, so a caller must still check each job's tenant.
    """
    return _uuid(_job_prefix(tenant) + "0" * 22), _uuid(_job_prefix(tenant) + "f" * 22)


def tenant_stream(tenant: str) -> str:
    return _uuid("fe" + _digest(tenant, 15))


@lru_cache(maxsize=16_384)
def throttle_stream(tenant: str, name: str) -> str:
    return _uuid("fe" + _digest(f"{tenant}/throttles/{name}", 15))


@lru_cache(maxsize=16_384)
def calendar_stream(tenant: str, name: str) -> str:
    return _uuid("fd" + _digest(f"{tenant}/calendars/{name}", 15))


def key_id(tenant: str, key: str, job: str = "") -> str:
    """Returns the stored id of an idempotency key for creating a job, or for triggering `job`."""
    return _uuid(_digest(f"{tenant}/{job}/{key}", 16))


@lru_cache(maxsize=65_536)
def _job_prefix(tenant: str) -> str:
    return "ff" + _digest(tenant, 4)


def _digest(text: str, size: int) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()


def _uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
