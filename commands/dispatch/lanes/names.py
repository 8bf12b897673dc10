"""The names of the lanes that runs wait in.

A throttle's runs have lanes of their own, such as `@push:partner` and `reports:partner`, so that no
claim reads past them to find another run.
"""

from commands.ports import PUSH_LANE, Lane
from domain.run.run import Run

# No queue or throttle has it in its name.
THROTTLE_SEPARATOR = ":"
# No run waits here. A head says that the tenant's limits have changed, or with a throttle's name
# that the throttle has.
CHANGE_LANE = "@changed"


def lane_name(destination: str, throttle: str | None) -> str:
    """`destination` is a queue's name, or a name that begins with "@"."""
    return destination + THROTTLE_SEPARATOR + throttle if throttle else destination


def lane_of(run: Run) -> Lane:
    return Lane(lane_name(run.queue or PUSH_LANE, run.throttle), run.tenant)


def throttle_of(lane: Lane) -> str | None:
    return lane.name.partition(THROTTLE_SEPARATOR)[2] or None


def is_throttled(lane: Lane) -> bool:
    return THROTTLE_SEPARATOR in lane.name


def unthrottled(lane: Lane) -> Lane:
    """The lane of the same tenant and destination whose runs have no throttle."""
    if THROTTLE_SEPARATOR not in lane.name:
        return lane
    return Lane(lane.name.partition(THROTTLE_SEPARATOR)[0], lane.tenant)
