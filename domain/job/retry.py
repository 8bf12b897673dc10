"""How often, and how soon, a failed attempt is followed by another."""

from msgspec import Struct

from domain.times import HOUR, SECOND, Duration

_MOST_JITTER = 0.2


class RetryPolicy(Struct, frozen=True, array_like=True, gc=False):
    max_attempts: int = 6
    initial_delay: Duration = 10 * SECOND
    multiplier: float = 2.0
    max_delay: Duration = HOUR
    give_up_on: tuple[int, ...] = ()

    def delay(self, failures: int, jitter: float, retry_after: Duration | None) -> Duration:
        """The wait after that many failures. `jitter`, from 0 to 1, spreads a herd's retries."""
        try:
            backoff = min(self.max_delay, self.initial_delay * self.multiplier ** (failures - 1))
        except OverflowError:
            backoff = self.max_delay
        asked = min(retry_after or 0, self.max_delay)
        return max(round(backoff * (1 + _MOST_JITTER * jitter)), asked)
