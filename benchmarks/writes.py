"""How fast jobs are created: one to a request over 64 connections, and in batches.

Run: python -m benchmarks.writes [--seconds 8] [--rounds 3]
"""

import argparse
import asyncio
import statistics
import time

from msgspec import json

from benchmarks.rig.system import fresh_system, run

_JOB = {
    "schedule": {"cron": "0 2 1 1 *", "timezone": "America/Chicago"},
    "target": {"type": "http", "url": "http://127.0.0.1:9/never"},
    "payload": {"report": "sales"},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with fresh_system() as system:
        system.start()
        for path, body, jobs, connections in (
            ("/jobs", _JOB, 1, 64),
            ("/batch/jobs", {"jobs": [_JOB] * 1000}, 1000, 4),
        ):
            rounds = [
                run(_hammer(system, path, json.encode(body), connections, arguments.seconds))
                for _ in range(arguments.rounds)
            ]
            rate, p99 = (statistics.median(figures) for figures in zip(*rounds, strict=True))
            print(f"POST {path}: {rate * jobs:,.0f} jobs a second, p99 {p99:.0f} ms a request")


async def _hammer(system, path, body, connections, seconds):
    await system.read_side_caught_up()
    times, usage, began = [], system.usage(), time.monotonic()

    async def send(tenant):
        async with system.client() as client:
            while (asked := time.monotonic()) < began + seconds:
                assert b'"problem"' not in await client.post(f"/v1/tenants/t{tenant}{path}", body)
                times.append((time.monotonic() - asked) * 1000)

    await asyncio.gather(*map(send, range(connections)))
    rate = len(times) / (time.monotonic() - began)
    print(f"  {rate:,.1f} requests a second; {usage}")
    return rate, sorted(times)[len(times) * 99 // 100]


if __name__ == "__main__":
    main()
