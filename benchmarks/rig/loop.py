"""Runs a part of the load in child processes, each on a bare epoll loop.

The load shares its cores with the system, and asyncio costs two to three times as much.
"""

import gc
import heapq
import itertools
import multiprocessing
import os
import resource
import select
import time

from infra.lifetime import die_with

_SOCKETS_PER_PROCESS = 15_000
_SPAWN = multiprocessing.get_context("spawn")


class Loop:
    """A child's event loop. It keeps the `records` that the load adds until the parent asks."""

    def __init__(self, pipe, counts):
        self.pipe, self.counts = pipe, counts
        self.epoll, self.readers = select.epoll(), {}
        self.timers, self.order = [], itertools.count()
        self.records = []
        self.watch(pipe, self.send_records)

    def watch(self, source, on_readable):
        """Closing the source ends the watch."""
        self.readers[source.fileno()] = on_readable
        self.epoll.register(source, select.EPOLLIN)

    def call_at(self, seconds, callback, argument):
        heapq.heappush(self.timers, (seconds, next(self.order), callback, argument))

    def send_records(self):
        self.pipe.recv()
        self.pipe.send(self.records)
        self.records.clear()

    def run(self):
        """Reads come before timers, so that the load's own writes do not delay an arrival."""
        readers, timers = self.readers, self.timers
        while True:
            timeout = max(timers[0][0] - time.time(), 0) if timers else None
            for descriptor, _ in self.epoll.poll(timeout):
                readers[descriptor]()
            now = time.time()
            for _ in range(100):
                if not timers or timers[0][0] > now:
                    break
                _, _, callback, argument = heapq.heappop(timers)
                callback(argument)


class LoadProcesses:
    """A child for each of `parts`, which calls `set_up(loop, *part)` and then runs the loop."""

    def __init__(self, set_up, parts):
        self.children = []
        for part in parts:
            pipe, childs_end = _SPAWN.Pipe()
            counts = _SPAWN.RawArray("q", 2)
            arguments = (os.getpid(), childs_end, counts, set_up, part)
            process = _SPAWN.Process(target=_run_child, args=arguments, daemon=True)
            process.start()
            childs_end.close()
            self.children.append((process, pipe, counts))
        for _, pipe, _ in self.children:
            pipe.recv()

    def count(self, index):
        """The sum of the children's `loop.counts[index]`."""
        assert all(process.is_alive() for process, _, _ in self.children), "the load has failed"
        return sum(counts[index] for _, _, counts in self.children)

    def take_records(self):
        records = []
        for _, pipe, _ in self.children:
            pipe.send(None)
            records += pipe.recv()
        return records

    def stop(self):
        for process, pipe, _ in self.children:
            process.kill()
            process.join()
            pipe.close()


def processes_for(sockets):
    """How many processes it takes to hold that many, under a limit of 20,000 open files."""
    return -(-sockets // _SOCKETS_PER_PROCESS)


def _run_child(parent, pipe, counts, set_up, part):
    die_with(parent)
    gc.disable()
    _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    loop = Loop(pipe, counts)
    set_up(loop, *part)
    pipe.send("ready")
    loop.run()
