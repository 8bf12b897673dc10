"""What the operator's calls about whole tenants return."""

from msgspec import Struct


class ListedTenant(Struct, frozen=True, kw_only=True):
    """A tenant, with its number of jobs and its runs of the last day."""

    name: str
    jobs: int
    runs: int
    failed_runs: int


class Erasure(Struct, frozen=True, kw_only=True):
    """How far a tenant's erasure has come. `step` is postgres, history, topics or done."""

    tenant: str
    step: str
    events_scanned: int
    events_estimated: int
