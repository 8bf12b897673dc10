"""What the command line knows about each type of target. A new type is one entry here."""

from typing import NamedTuple


class TargetType(NamedTuple):
    """How one type of target is given in options and shown in output."""

    # The target's field that says where runs go. It is also the option that selects this type.
    address_field: str
    metavar: str
    help: str
    # A one-line description, as a format string over the target's fields.
    summary: str


# The keys are the values of `target.type` in the API.
TARGET_TYPES = {
    "queue": TargetType(
        "queue", "NAME", "Hand runs to the workers of this queue.", "queue {queue}"
    ),
    "http": TargetType("url", "URL", "Call this URL.", "{method} {url}"),
    "kafka": TargetType("topic", "NAME", "Write to this Kafka topic.", "kafka {topic}"),
}
