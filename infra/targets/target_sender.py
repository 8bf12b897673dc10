"""The interface that the sender of each type of pushed target implements, and its calls."""

from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from msgspec import Struct

from commands.dispatch.dispatch import Dispatch
from commands.dispatch.ports import Listener
from domain.job.definition import Payload
from domain.run.attempt import Result
from domain.run.timing import is_expired
from domain.times import Instant

# A "waiting" call is dispatched, and waits for a connection slot or for space in a buffer.
# A "started" call has that, and its timeout runs. A "written" call may have reached its target.
CallState: TypeAlias = Literal["prepared", "waiting", "started", "written", "over"]


# Calls are in no lasting reference cycle, so the garbage collector need not walk a herd of them.
class Call(Struct, eq=False, gc=False):
    """One outgoing delivery of an attempt, from its preparation until its end is reported."""

    dispatch: Dispatch
    listener: Listener
    sender: "TargetSender[Any, Any]"
    state: CallState = "prepared"
    started_at: Instant = 0
    # When the call times out, on the monotonic clock.
    deadline: float = 0
    # Why the call could not be prepared. It then fails when it is due, and its sender never has it.
    error: str | None = None

    def may_be_written(self) -> bool:
        """Whether the process's lease is live and the attempt has not expired.

        It must be called just before the write, since it reports the start to any rate limit.
        """
        start_by = self.dispatch.start_by
        may = self.listener.may_send() and not is_expired(start_by, self.listener.now())
        if may and self.dispatch.permit:
            self.listener.starting(self.dispatch)
        return may


T_contra = TypeVar("T_contra", contravariant=True)
C = TypeVar("C", bound=Call)


class TargetSender(Protocol[T_contra, C]):
    """Sends calls to one type of target. It is generic in that type and in its class of `Call`.

    It takes each waiting call through `Calls.start`, asks `Call.may_be_written`, sets the state to
    "written" as it writes, and finishes with `Calls.end` or `Calls.unsent`. Timeouts and cancels
    are handled for it. No method may block the event loop.
    """

    @property
    def needs_ticking(self) -> bool:
        """Whether `tick` must be called even while no call is waiting or in flight."""

    def prepare(self, dispatch: Dispatch, target: T_contra, listener: Listener) -> C:
        """Does the work that can precede the due time. A RequestError fails only this attempt."""

    def drop(self, call: C) -> None:
        """Undoes `prepare` for a call that will not be dispatched."""

    def enqueue(self, calls: list[C]) -> None:
        """Queues calls that have been dispatched. It must neither start nor report any."""

    def serve(self) -> None:
        """Starts as many of the queued calls as there is capacity for."""

    def withdraw(self, call: C) -> Result | None:
        """Stops a dispatched call, and frees its resources without reporting it.

        Returns the call's result if the target has already said enough to decide it.
        """

    def mask_secrets(self, result: Result, target: T_contra, payload: Payload) -> Result:
        """Returns the result without any secret that the target has echoed, for storing."""

    def tick(self, now: float) -> None:
        """Does periodic work, every 20 to 100 ms. `now` is on the monotonic clock."""

    async def close(self) -> None:
        """Closes all connections. Every call has been dropped or withdrawn by then."""
