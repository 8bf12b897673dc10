"""The backoff between the attempts of a run. `attempting.retry_delay` says whether to retry."""

from typing import Annotated

from msgspec import Struct

from domain.constraints import YEAR_SECONDS, IntegerRange, ListOf, Range, SecondsRange
from domain.job.fields import Public
from domain.times import HOUR, SECOND, Duration

_MAX_JITTER = 0.2
_DELAY = SecondsRange(0.1, YEAR_SECONDS)
_HTTP_STATUSES = ListOf(IntegerRange(100, 599), max_items=500)


class RetryPolicy(Struct, frozen=True, array_like=True, gc=False):
    """A job's retry settings: exponential backoff, and the HTTP statuses that end retrying."""

    max_attempts: Annotated[int, Public("The first included.", IntegerRange(1, 100))] = 6
    initial_delay: Annotated[Duration, Public("The wait after the first failure.", _DELAY)] = (
        10 * SECOND
    )
    multiplier: Annotated[float, Public("Of each wait over the last.", Range(1, 1000))] = 2.0
    max_delay: Annotated[Duration, Public(constraint=_DELAY)] = HOUR
    give_up_on: Annotated[
        tuple[int, ...], Public("HTTP statuses not worth a retry.", _HTTP_STATUSES)
    ] = ()

    def delay(self, failures: int, jitter: float, retry_after: Duration | None) -> Duration:
        """Returns how long a run waits for its next attempt after that many failures.

        `jitter` is a random number from 0 to 1, which adds up to 20 % so that runs that failed
        together do not retry together. `retry_after` is the wait that the target asked for. It is
        used if it is longer, up to `max_delay`.
        """
        try:
            backoff = min(self.max_delay, self.initial_delay * self.multiplier ** (failures - 1))
        except OverflowError:
            backoff = self.max_delay
        asked = min(retry_after or 0, self.max_delay)
        return max(round(backoff * (1 + _MAX_JITTER * jitter)), asked)
