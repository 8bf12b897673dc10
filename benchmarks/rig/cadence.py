"""Jobs with a fixed rate whose runs, taken together, are spread evenly over time."""

import random
from typing import NamedTuple

from domain.times import format_instant


class Cadence(NamedTuple):
    """`jobs` jobs that together have `rate` runs a second, from the instant `first` on."""

    first: int
    rate: int
    jobs: int

    @property
    def period(self):
        return self.jobs * 1000 // self.rate

    def starts(self):
        return [self.first + n * self.period // self.jobs for n in range(self.jobs)]

    def schedules(self, last=None, shuffled=False):
        """Unless they are `shuffled`, neighbours in the list are due one after the other."""
        starts = self.starts()
        if shuffled:
            random.Random(0).shuffle(starts)
        common = {"every_seconds": self.period / 1000}
        common |= {"ends_at": format_instant(last)} if last else {}
        return [common | {"starts_at": format_instant(start)} for start in starts]

    def runs_between(self, start, end):
        """How many are due from `start` on and before `end`."""
        return self._runs_before(end) - self._runs_before(start)

    def _runs_before(self, end):
        return sum(len(range(start, end, self.period)) for start in self.starts())
