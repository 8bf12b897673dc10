"""Limits the connections and the memory that one tenant's requests can hold in a web process."""

from commands.fairness.shares import Shares, TooBusy
from infra.web.protocol.route import MAX_BATCH_BYTES, MIB


class Admission:
    """Counts each tenant's open requests, and shares out the memory for large bodies."""

    def __init__(self, connections: int) -> None:
        self._max_requests = connections * 3 // 4
        self._requests: dict[str | None, int] = {}
        # There are two pools, so that a single job or a worker's reports never wait behind batches.
        self._bodies = Shares("large requests", 32 * MIB, 8 * MIB, max_waiting=256)
        self._batches = Shares(
            "requests of over 1 MiB", 3 * MAX_BATCH_BYTES, MAX_BATCH_BYTES, max_waiting=64
        )

    def enter(self, tenant: str | None) -> "Ticket":
        """Admits a request. Raises TooBusy if its tenant has three quarters of the connections."""
        count = self._requests.get(tenant, 0)
        if count >= self._max_requests:
            raise TooBusy(
                f"this tenant already has {count:,} requests open in this process;"
                " send fewer at once, or add nodes"
            )
        self._requests[tenant] = count + 1
        return Ticket(self, tenant)

    def leave(self, tenant: str | None) -> None:
        if count := self._requests.pop(tenant) - 1:
            self._requests[tenant] = count

    def pool_for(self, size: int) -> Shares:
        return self._batches if size > MIB else self._bodies


class Ticket:
    """One admitted request's place in its tenant's count, and the memory reserved for its body."""

    __slots__ = ("_admission", "_size", "_tenant")

    def __init__(self, admission: Admission, tenant: str | None) -> None:
        self._admission, self._tenant, self._size = admission, tenant, 0

    async def reserve_body(self, size: int) -> None:
        """Waits until the tenant's share of memory has `size` bytes free, and reserves them."""
        await self._admission.pool_for(size).acquire(self._tenant, size)
        self._size = size

    def release_body(self) -> None:
        if self._size:
            self._admission.pool_for(self._size).release(self._tenant, self._size)
            self._size = 0

    def close(self) -> None:
        self.release_body()
        self._admission.leave(self._tenant)
