"""Twenty small tenants beside three noisy ones: a flood, endless retries, and calls that hang.

Run: python -m benchmarks.isolation [webhooks | queue] [--flood 400000]
"""

import argparse
import asyncio
from collections import Counter

from benchmarks.rig.arrivals import Lateness
from benchmarks.rig.bulk import store_jobs
from benchmarks.rig.fleet import QUEUE, Fleet, queue_job
from benchmarks.rig.receiver import Receiver
from benchmarks.rig.system import fresh_system, now, run, sleep_until
from benchmarks.steady import every_second
from domain.job.definition import Definition
from domain.job.retry import RetryPolicy
from domain.job.target import HttpTarget, QueueTarget
from domain.schedule.schedule import Schedule
from domain.times import HOUR

_SMALL_TENANTS, _SMALL_JOBS, _NOISY = 20, 5, 5000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["webhooks", "queue"], nargs="?", default="webhooks")
    parser.add_argument("--flood", type=int, default=400_000)
    parser.add_argument("--seconds", type=int, default=60, help="to watch, from the flood's start")
    arguments = parser.parse_args()
    with fresh_system() as system:
        run(_watch(system.start(), arguments.kind, arguments.flood, arguments.seconds))


async def _watch(system, kind, flood, seconds):
    first = int(now() + 3000)
    due_at = (first + 8000 + flood // 5) // 1000 * 1000
    end = first + (due_at - first) // 1000 * 1000 + seconds * 1000
    async with (
        Fleet(system, workers=8) if kind == "queue" else Receiver(connections=4 * _NOISY) as target
    ):
        make = queue_job if kind == "queue" else target.job
        small = [
            make(every_second(first + n * 1000 // _SMALL_JOBS, end - 1), priority="low")
            for n in range(_SMALL_JOBS)
        ]
        await system.create([(f"small{n}", small) for n in range(_SMALL_TENANTS)])
        # The small tenants are watched while the noisy ones' jobs are stored and staged, too.
        await asyncio.to_thread(store_jobs, system, _noisy_jobs(target, flood, due_at))
        print(f"stored with {(due_at - now()) / 1000:.0f} s to go")
        await sleep_until(due_at)
        usage = system.usage()
        await sleep_until(end + 2000)
        print(f"  {usage}")
        arrivals = target.take_arrivals()
    quiet = [each for each in arrivals if each.tenant.startswith("small")]
    expected = _SMALL_TENANTS * _SMALL_JOBS * (end - first) // 1000
    print(f"small tenants, throughout: {Lateness.of(quiet, expected)}")
    during = [each for each in quiet if each.scheduled_at >= due_at]
    print(f"  from the flood's start:  {Lateness.of(during, len(during))}")
    progress = Counter(each.tenant for each in arrivals)["flood"]
    print(f"in {seconds} s the noisy ones got: {progress:,} of the flood, {dict(target.others)}")


def _noisy_jobs(target, flood, due_at):
    def to(path):
        if isinstance(target, Fleet):
            return QueueTarget(QUEUE)
        return HttpTarget(f"http://127.0.0.1:{target.port}{path}")

    schedule = Schedule(every=HOUR, starts_at=due_at)
    endless = RetryPolicy(max_attempts=100, initial_delay=100, multiplier=1)
    return [
        ("failing", Definition(schedule, to("/fail"), retry=endless), _NOISY),
        ("hanging", Definition(schedule, to("/hang")), _NOISY),
        ("flood", Definition(schedule, to("/ok"), priority="high"), flood),
    ]


if __name__ == "__main__":
    main()
