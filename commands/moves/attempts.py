"""Carries a moved tenant's running attempts over to the new cell, since leases are not copied."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from commands.ports import Session
from domain.run.events import RunRevised
from domain.run.run import Run
from domain.times import Instant

# An attempt that a worker has received needs no process's lease. Real lease ids begin at 1.
_NO_LEASE = 0


def sender_lease(run: Run) -> int | None:
    """Returns the lease of the process that is sending the run's attempt, if a process is."""
    return run.claim.lease if run.claim and run.claim.worker_lease is None else None


def adopt(session: Session, tenant: str, former_owners: Mapping[int, str]) -> None:
    """Puts each of the tenant's claims under the lease that its process has in this cell.

    `former_owners` names the process behind each live lease of the tenant's former cell.
    """
    running = session.runs.starting_after(tenant, 0)
    leases = _matching_leases(session, running, former_owners)
    events = []
    for run in running:
        if run.claim and run.claim.lease:
            lease = leases[run.claim.lease] if sender_lease(run) else _NO_LEASE
            claim = replace(run.claim, lease=lease)
            events.append(RunRevised(replace(run, version=run.version + 1, claim=claim)))
    session.append_all(events)


def _matching_leases(
    session: Session, running: Sequence[Run], former_owners: Mapping[int, str]
) -> dict[int, int]:
    """Returns this cell's lease for each lease of the former cell that the runs are sent under.

    It moves each one's dispatch watermark past those attempts, since they have been sent.
    """
    latest_starts: dict[int, Instant] = {}
    for run in running:
        if (lease := sender_lease(run)) and run.attempt:
            latest_starts[lease] = max(latest_starts.get(lease, 0), run.attempt.started_at)
    by_owner = {owner: lease for lease, owner in session.leases.live_owners().items()}
    leases = {}
    for former, started_at in latest_starts.items():
        lease = by_owner.get(former_owners.get(former, ""))
        if lease is None or not session.leases.advance_watermark(lease, started_at):
            # The process is gone. Under a dead lease, the reaper finds its attempts lost.
            lease = session.leases.take("move", scheduler=False)
            session.leases.advance_watermark(lease, started_at)
            session.leases.end(lease)
        leases[former] = lease
    return leases
