"""How late runs are when one of two nodes is lost, and a node's memory without the read side.

Run: python -m benchmarks.takeover nodes [--rate 100] [--rounds 3]
     python -m benchmarks.takeover memory [--rate 500] [--seconds 120]
"""

import argparse
import time
from collections import Counter

from benchmarks.rig.system import fresh_system, now
from benchmarks.rig.usage import Usage
from domain.times import SECOND, format_instant
from infra.settings import Settings
from tests.faults.scene import scheduled_at
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until

_LEASE = Settings.lease / SECOND
_CALL_SECONDS = 0.1  # so that every fault finds calls that are out
_BUSIEST = """
    SELECT node FROM open_runs JOIN leases ON leases.id = lease
    GROUP BY node ORDER BY count(*) DESC LIMIT 1
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["nodes", "memory"])
    parser.add_argument("--rate", type=int, help="runs a second")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=120)
    arguments = parser.parse_args()
    with fresh_system() as system, Receiver() as receiver:
        system.start()
        if arguments.kind == "nodes":
            lose_nodes(system, receiver, arguments.rate or 100, arguments.rounds)
        else:
            lose_the_read_side(system, receiver, arguments.rate or 500, arguments.seconds)


def lose_nodes(system, receiver, rate, rounds):
    """Each fault hits the node that holds the most runs. A run counts by its last call."""
    system.start()
    receiver.answer(lambda _: time.sleep(_CALL_SECONDS) or 200)
    first = create(system, receiver, rate)
    windows = []
    for fault, target in ((restart, 1), (kill, _LEASE + 1), (freeze, _LEASE + 1)):
        for _ in range(rounds):
            ((holder,),) = wait_until(lambda: system.sql(_BUSIEST))
            (node,) = (each for each in system.cluster.nodes if f":{each.port}/" in holder)
            began = max(int(now()) - SECOND, first)
            fault(node)
            time.sleep(3)
            windows.append((fault.__name__, target, began, (int(now()) - began) // SECOND))
    time.sleep(2)
    calls = [(scheduled_at(r), r.headers["Tickwell-Run-Id"], r.at) for r in receiver.requests]
    for name, target, began, seconds in windows:
        within = [call for call in calls if began <= call[0] < began + seconds * SECOND]
        late = {run: (at - due) / SECOND for due, run, at in within}
        repeated = sum(count > 1 for count in Counter(run for _, run, _ in within).values())
        print(
            f"{name:8} at most {max(late.values()):5.2f} s late (target {target:g} s);"
            f" {len(late)} of {rate * seconds} runs, {sum(s > 1 for s in late.values())} over"
            f" a second late, {repeated} sent again"
        )


def restart(node):
    node.stop()
    node.start()


def kill(node):
    node.kill()
    time.sleep(_LEASE + 1)
    node.start()


def freeze(node):
    node.freeze()
    time.sleep(_LEASE + 2)
    node.thaw()


def lose_the_read_side(system, receiver, rate, seconds):
    create(system, receiver, rate)
    time.sleep(15)
    servers = (system.services.kafka, system.services.clickhouse)
    print(f"before:      {measure(system, receiver)}")
    for server in servers:
        server.kill()
    for step in range(1, 7):
        time.sleep(seconds / 6)
        print(f"away {step * seconds / 6:4.0f} s: {measure(system, receiver)}")
    for server in servers:
        server.start()
    back, api = time.monotonic(), system.node.api.of("acme")
    wait_until(lambda: api.get("/runs", limit=1, fresh=True).status == 200, timeout=600)
    print(f"history filled in {time.monotonic() - back:.1f} s: {measure(system, receiver)}")


def measure(system, receiver):
    """Since the last time."""
    calls, receiver.requests = receiver.requests, []
    late = sorted(call.at - scheduled_at(call) for call in calls)
    megabytes = Usage({"node": system.node.process.pid}).node_megabytes()
    return f"{megabytes:.0f} MB, {len(late)} runs, p99 {late[len(late) * 99 // 100]:.0f} ms late"


def create(system, receiver, rate):
    """Jobs that run every second, each at its own millisecond of it. Gives the first time."""
    first = int(now()) + 3 * SECOND
    starts = [format_instant(first + n * SECOND // rate) for n in range(rate)]
    target = {"type": "http", "url": receiver.url}
    jobs = [{"schedule": {"every_seconds": 1, "starts_at": at}, "target": target} for at in starts]
    for start in range(0, rate, 1000):
        batch = {"jobs": jobs[start : start + 1000]}
        system.node.api.of("acme").post("/batch/jobs", batch).expect(200)
    receiver.wait_for(2 * rate)
    return first


if __name__ == "__main__":
    main()
