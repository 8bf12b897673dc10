"""The names of the lanes that runs wait in.

A throttle's runs have lanes of their own, such as `@push:partner` and `reports:partner`, so that no
claim reads past them to find another run.
"""

from commands.ports import PUSH_LANE, Lane
from domain.run.run import Run

# The names of queues and throttles cannot contain this character.
THROTTLE_SEPARATOR = ":"
# This lane has no runs. A head in it tells every process that the tenant's limits have changed, and
# a head in `@changed:partner` that the limits of the throttle `partner` have.
CHANGE_LANE = "@changed"


def lane_name(destination: str, throttle: str | None) -> str:
    """Returns a lane's name. `destination` is a queue's name, or one such as `PUSH_LANE`."""
    return destination + THROTTLE_SEPARATOR + throttle if throttle else destination


def lane_of(run: Run) -> Lane:
    return Lane(lane_name(run.queue or PUSH_LANE, run.throttle), run.tenant)


def throttle_of(lane: Lane) -> str | None:
    return lane.name.partition(THROTTLE_SEPARATOR)[2] or None


def is_throttled(lane: Lane) -> bool:
    return THROTTLE_SEPARATOR in lane.name


def unthrottled(lane: Lane) -> Lane:
    """Returns the lane of the same tenant and destination whose runs have no throttle."""
    if THROTTLE_SEPARATOR not in lane.name:
        return lane
    return Lane(lane.name.partition(THROTTLE_SEPARATOR)[0], lane.tenant)
