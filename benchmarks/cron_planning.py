"""What the planner spends on a cron job's schedule at each visit, here and in another checkout.

Run: python -m benchmarks.cron_planning [--against FOLDER] [--jobs 20000]

A visit decodes the job's timetable and asks of it what `planning.plan_ahead` does. This uses only
names that the first release has too. `benchmarks.costs` measures the rest of planning.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from msgspec import msgpack

from domain.schedule.reading import read_schedule
from domain.schedule.timetable import Timetable

NOW = 1_803_859_200_000  # 2027-03-01T00:00:00Z
ZONES = ["America/Chicago", "Europe/Berlin", "Asia/Kolkata", "Australia/Sydney", "UTC"]
ROUNDS = 7
WORKLOADS = {
    "one expression": lambda n: {"cron": "0 * * * *"},
    "7,200 schedules": lambda n: {
        "cron": f"{n % 60} {n // 60 % 24} * * *",
        "timezone": ZONES[n // 1440 % len(ZONES)],
    },
}


def visit_us(written, jobs):
    """Returns the CPU time of one visit, over the jobs' next three occurrences."""
    stored = [msgpack.encode(Timetable(read_schedule(**written(n)), NOW, 0)) for n in range(jobs)]
    decoder, cursors = msgpack.Decoder(Timetable), [NOW] * jobs
    started = time.process_time()
    for _ in range(3):
        for n, encoded in enumerate(stored):
            timetable = decoder.decode(encoded)
            for _ in range(5):
                assert timetable.spacing
            cursors[n] = timetable.next_after(cursors[n])
    return (time.process_time() - started) / (3 * jobs) * 1e6


def measure_in(folder, jobs):
    """Runs this file in a new process that imports the folder's `domain`."""
    command = [sys.executable, "-P", __file__, "--here", "--jobs", str(jobs)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": folder}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="FOLDER", help="another checkout")
    parser.add_argument("--jobs", type=int, default=20_000)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        print(json.dumps({name: visit_us(each, options.jobs) for name, each in WORKLOADS.items()}))
        return
    if options.against and not Path(options.against, "domain/schedule").is_dir():
        parser.error(f"{options.against} is not a checkout")
    folders = [str(Path(__file__).parents[1]), *filter(None, [options.against])]
    # The checkouts take turns, since the machine's speed drifts.
    rounds = [[measure_in(folder, options.jobs) for folder in folders] for _ in range(ROUNDS)]
    for name in WORKLOADS:
        for index, folder in enumerate(folders):
            print(f"{name:<18}{min(each[index][name] for each in rounds):7.2f} µs  {folder}")


if __name__ == "__main__":
    main()
