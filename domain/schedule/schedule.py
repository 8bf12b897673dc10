"""The stored form of a schedule. `reading.py` builds it, and `timetable.py` evaluates it."""

from typing import Literal, TypeAlias

from msgspec import Struct

from domain.times import Duration, Instant

OnClosedDay: TypeAlias = Literal["skip", "previous", "next"]

MAX_COUNT = 1_000_000_000


class Schedule(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """Says when a job runs. Exactly one of `cron`, `rrule`, `every`, `at` and `delay` is set."""

    cron: str | None = None
    every: Duration | None = None
    at: Instant | None = None
    delay: Duration | None = None
    timezone: str = "UTC"
    starts_at: Instant | None = None
    ends_at: Instant | None = None
    except_dates: tuple[str, ...] = ()
    except_instants: tuple[Instant, ...] = ()
    jitter: Duration = 0
    # The name of one of the tenant's calendars. Its days are given to the `Timetable`.
    calendar: str | None = None
    on_closed_day: OnClosedDay = "skip"
    # A rule in canonical form. It always comes with `starts_at`, which is its start.
    rrule: str | None = None
    count: int | None = None

    @property
    def is_one_off(self) -> bool:
        return self.cron is None and self.every is None and self.rrule is None

    @property
    def timing(self) -> tuple[object, ...]:
        """The fields whose change sets the schedule anew, which restarts a delay or an interval."""
        return self.cron, self.rrule, self.every, self.at, self.delay, self.starts_at
