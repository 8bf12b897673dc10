"""One fault run: load and faults together, then calm, then the evidence.

The seed fixes the faults, their order and the clients' choices. How they interleave with the
nodes' work is up to the machine.
"""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from tests.faults import gathering
from tests.faults.caller import Caller
from tests.faults.client import Client
from tests.faults.evidence import Caps, Evidence, Worker, now
from tests.faults.faults import LANES, MOVED_TENANT
from tests.faults.rig import Rig, sql
from tests.faults.targets import ALL_TENANTS, BACKFILLED_QUEUE, GROWN_QUEUE, Targets, workers_for
from tests.support.receiver import Receiver

_LIMITED_TENANT = "limited"
_TENANTS = ("plain", _LIMITED_TENANT, MOVED_TENANT)
_STALLED_SECONDS = 60


def run(seed, folder, seconds):
    """Each lane spreads its faults over `seconds`, or takes longer if they do."""
    evidence = Evidence()
    with Rig(folder) as rig, Receiver() as receiver:
        rig.start()
        names = (*_TENANTS, ALL_TENANTS)
        call = {name: Caller(rig.nodes, name, evidence.surprises) for name in names}
        targets = Targets(call, evidence, seed)
        receiver.answer(targets.answer)
        clients = [Client(name, call[name], receiver.url, evidence, seed) for name in _TENANTS]
        _, limited, mover = clients
        limited.set_limits(Caps(max_in_flight=20, max_starts_per_second=100))
        grown_at = mover.fall_behind()
        workers = [partial(targets.work, worker) for worker in workers_for(_TENANTS)]
        back_at = {BACKFILLED_QUEUE: now() + seconds * 1000 / 2, GROWN_QUEUE: grown_at + 2000}
        for queue, at in back_at.items():
            workers.append(partial(targets.work_from, at, Worker(MOVED_TENANT, queue)))
        with _repeating(workers, pause=0.1):
            _together([client.begin for client in clients])
            with _repeating([client.step for client in clients], pause=0.3):
                _together([_Lane(rig, lane, seed, seconds).run for lane in LANES])
            _together([client.end for client in clients])
            _await_calm(rig)
        call[ALL_TENANTS]("GET", "/runs", expect={200}, timeout=10, fresh=True, limit=1)
        gathering.read_events([cell.url for cell in rig.cells], evidence)
        gathering.read_history(rig, evidence)
        gathering.read_logs(rig, evidence)
    return evidence


class _Lane:
    def __init__(self, rig, faults, seed, seconds):
        self._rig = rig
        self._random = random.Random(f"{seed}/{faults[0].__name__}")
        self._faults = self._random.sample(faults, len(faults))
        self._slot = seconds / len(faults)

    def run(self):
        began = time.monotonic()
        for place, fault in enumerate(self._faults):
            start = began + (place + self._random.uniform(0, 0.5)) * self._slot
            time.sleep(max(start - time.monotonic(), 0))
            self._note(f"{fault.__name__} begins")
            fault(self._rig, self._random)
            self._note(f"{fault.__name__} ends")

    def _note(self, line):
        with (self._rig.folder / "faults.log").open("a") as log:
            print(now(), line, file=log)


def _await_calm(rig):
    """For as long as runs keep ending. What stays open is for the checker to name."""
    least, since = float("inf"), time.monotonic()
    while least and time.monotonic() < since + _STALLED_SECONDS:
        time.sleep(0.3)
        count = sum(sql(cell.url, "SELECT count(*) FROM open_runs")[0][0] for cell in rig.cells)
        if count < least:
            least, since = count, time.monotonic()


def _together(works):
    with ThreadPoolExecutor(len(works)) as threads:
        list(threads.map(lambda work: work(), works))


@contextmanager
def _repeating(steps, pause):
    stopping = threading.Event()

    def repeat(step):
        while not stopping.wait(pause):
            step()

    with ThreadPoolExecutor(len(steps)) as threads:
        loops = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            stopping.set()
        for loop in loops:
            loop.result()
