"""One tenant has a mishap, while small tenants fire runs and make requests.

Run: python -m benchmarks.mishaps [--scale 10] backlog --runs 500000 edits topics ...
The mishaps that are named, or else all, run in turn on one node. It fails if an aim is missed.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.mishaps import backlogs, bulk_writes, calendars, targets
from benchmarks.mishaps.bystanders import Bystanders
from benchmarks.mishaps.scene import Scene
from benchmarks.rig.system import fresh_system, run

_NAME_SERVER = Path(__file__).parents[1] / "rig" / "name_server"

# Each has its function, and its sizes with their defaults. Those that leave most work come last.
_MISHAPS = {
    "topic-names": (targets.topic_names, {"pairs": 1}),
    "name-servers": (targets.name_servers, {"hosts": 500}),
    "edits": (bulk_writes.edits, {"edits": 1000}),
    "large-batches": (bulk_writes.large_batches, {"clients": 8}),
    "topics": (targets.topics, {"jobs": 5000}),
    "calendar-herd": (calendars.claimed_herd, {"jobs": 50_000}),
    "calendar": (calendars.daily_jobs, {"jobs": 400_000}),
    "erasure": (bulk_writes.erasure, {"jobs": 400_000}),
    "idle-jobs": (bulk_writes.idle_jobs, {"jobs": 400_000}),
    "backlog": (backlogs.queue_backlog, {"runs": 200_000}),
    "webhook-backlog": (backlogs.webhook_backlog, {"runs": 200_000}),
    "no-worker": (backlogs.no_worker, {"jobs": 20_000}),
    "throttles": (backlogs.throttles, {"runs": 400_000, "throttles": 1000}),
    "pause-after": (backlogs.pause_after, {"runs": 1_200_000}),
}


def main():
    options, chosen = _parse(sys.argv[1:])
    with fresh_system() as system:
        system.start(PYTHONPATH=_NAME_SERVER)
        missed = run(_run_in_turn(system, chosen, options.watch))
    sys.exit(f"missed an aim: {', '.join(missed)}" if missed else 0)


def _parse(words):
    """The common options, and each chosen mishap's name with its sizes."""
    listed = "\n".join(
        f"  {name} {' '.join(f'[--{flag} {size}]' for flag, size in sizes.items())}"
        f"\n      {mishap.__doc__}"
        for name, (mishap, sizes) in _MISHAPS.items()
    )
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listed, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the default sizes")
    parser.add_argument(
        "--watch", type=float, default=10, help="most seconds to watch work that goes on"
    )
    groups = [[]]
    for word in words:
        if word in _MISHAPS:
            groups.append([])
        groups[-1].append(word)
    options, chosen = parser.parse_args(groups[0]), []
    for name, *flags in groups[1:] or [[name] for name in _MISHAPS]:
        own = argparse.ArgumentParser(prog=name)
        for flag, size in _MISHAPS[name][1].items():
            own.add_argument(f"--{flag}", type=int, default=max(round(size * options.scale), 1))
        chosen.append((name, vars(own.parse_args(flags))))
    return options, chosen


async def _run_in_turn(system, chosen, watch_seconds):
    missed = []
    async with Bystanders(system) as bystanders:
        for number, (name, sizes) in enumerate(chosen):
            print(f"\n{name}: {', '.join(f'{size:,} {flag}' for flag, size in sizes.items())}")
            scene = Scene(system, bystanders, f"{name}{number}", watch_seconds)
            if misses := await scene.play(_MISHAPS[name][0], sizes):
                missed.append(name)
            print(f"  MISSED: {'; '.join(misses)}" if misses else "  all aims met")
    return missed


if __name__ == "__main__":
    main()
