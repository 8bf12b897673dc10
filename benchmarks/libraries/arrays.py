"""The CPU time of our array parameters against psycopg's adapters, for the arrays of one claim.

Run: python -m benchmarks.libraries.arrays
"""

import os
from uuid import uuid4

from psycopg.adapt import PyFormat, Transformer

from benchmarks.libraries.events import cost, show
from infra.postgres.driver.sql import blobs, literals, texts, uuids

RUNS = 1000
# For each kind of array: our function, its values, and how many a claim passes to append its events
# and update `open_runs`.
ARRAYS = {
    "ids": (uuids, [str(uuid4()) for _ in range(RUNS)], 3),
    "numbers": (literals, [1_800_000_000_000 + n for n in range(RUNS)], 8),
    "names": (texts, [f"tenant-{n % 100}" for n in range(RUNS)], 4),
    "states": (blobs, [os.urandom(200) for _ in range(RUNS)], 2),
}


def main():
    print(f"{'µs of CPU for one run':26}{'ours':>8}{'psycopg':>9}")
    our_total = their_total = 0
    for kind, (pack, values, count) in ARRAYS.items():
        ours = count * cost_of_an_item(pack, values, PyFormat.AUTO)
        # psycopg gets the faster of its two formats.
        theirs = count * min(cost_of_an_item(list, values, each) for each in ("t", "b"))
        show(f"{count} arrays of {kind}", ours, theirs)
        our_total, their_total = our_total + ours, their_total + theirs
    show("in all", our_total, their_total)


def cost_of_an_item(pack, values, format):
    """Measures turning a list into the bytes that are sent, as a cursor does for a parameter."""
    formats = [PyFormat(format)]
    return cost(lambda: Transformer().dump_sequence([pack(values)], formats), 50) / len(values)


if __name__ == "__main__":
    main()
