"""The interfaces through which commands use the store. `infra/postgres` implements them.

Start at `store.py`: a `Store` opens a `Session`, which has one attribute for each other port.
"""

from commands.ports.calendars import Calendars
from commands.ports.jobs import Jobs, Sweep, SweepPosition, Sweeps
from commands.ports.lanes import (
    PLAN_LANE,
    PUSH_LANE,
    STRETCH_LANE,
    Head,
    Heads,
    Lane,
    NewHeads,
    Share,
)
from commands.ports.leases import Leases, Recall, Renewal
from commands.ports.records import Archive, Keys, Repository
from commands.ports.runs import Runs
from commands.ports.store import BeingErased, Conflict, Elsewhere, Fence, PartlyDone, Session, Store
from commands.ports.tenants import Limiter, Limiters, Tenants, Throttles

__all__ = [
    "PLAN_LANE",
    "PUSH_LANE",
    "STRETCH_LANE",
    "Archive",
    "BeingErased",
    "Calendars",
    "Conflict",
    "Elsewhere",
    "Fence",
    "Head",
    "Heads",
    "Jobs",
    "Keys",
    "Lane",
    "Leases",
    "Limiter",
    "Limiters",
    "NewHeads",
    "PartlyDone",
    "Recall",
    "Renewal",
    "Repository",
    "Runs",
    "Session",
    "Share",
    "Store",
    "Sweep",
    "SweepPosition",
    "Sweeps",
    "Tenants",
    "Throttles",
]
