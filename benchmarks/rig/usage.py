"""The CPU and memory of each part of the system."""

import time
from contextlib import suppress

import psutil


class Usage:
    def __init__(self, roots):
        """`roots` has the first process of each part, by name."""
        self.roots = roots
        self.began, self.before = time.monotonic(), self.cpu_seconds()

    def cores(self):
        """Since the start, by part."""
        seconds = time.monotonic() - self.began
        return {name: used / seconds for name, used in self.core_seconds().items()}

    def core_seconds(self):
        return {name: used - self.before[name] for name, used in self.cpu_seconds().items()}

    def node_megabytes(self):
        """Shared pages are counted once."""
        return sum(each.memory_full_info().pss for each in self.family("node")) / 1e6

    def cpu_seconds(self):
        used = dict.fromkeys(self.roots, 0.0) | {"load": time.process_time()}
        for name in self.roots:
            for process in self.family(name):
                with suppress(psutil.NoSuchProcess):
                    used[name] += sum(process.cpu_times()[:4])
        return used

    def family(self, name):
        root = psutil.Process(self.roots[name])
        return [root, *root.children(recursive=True)]

    def __str__(self):
        cores = ", ".join(f"{name} {share:.1%}" for name, share in self.cores().items())
        return f"of a core: {cores}; node memory {self.node_megabytes():.0f} MB"
