"""The CPU and memory of each part of the system."""

import multiprocessing
import os
import time
from collections import Counter
from contextlib import suppress

import psutil


class Usage:
    def __init__(self, roots):
        """`roots` has the first process of each part, by name."""
        self.roots = roots
        self.began = time.monotonic()
        self.before, self.node_before = self.cpu_seconds(), self.node_cpu_seconds()

    def cores(self):
        """Since the start, by part."""
        seconds = time.monotonic() - self.began
        return {name: used / seconds for name, used in self.core_seconds().items()}

    def core_seconds(self):
        return {name: used - self.before[name] for name, used in self.cpu_seconds().items()}

    def node_core_seconds(self):
        """Since the start, for each living process of the node, under its program's name."""
        used = {}
        for (name, pid), seconds in sorted(self.node_cpu_seconds().items()):
            used.setdefault(name, []).append(seconds - self.node_before[name, pid])
        return used

    def node_megabytes(self):
        """Shared pages are counted once."""
        used = 0
        for process in self.family("node"):
            with suppress(psutil.NoSuchProcess):
                used += process.memory_full_info().pss
        return used / 1e6

    def cpu_seconds(self):
        """A child that has ended is counted in its parent's times."""
        families = {name: self.family(name) for name in self.roots}
        load = [os.getpid(), *(child.pid for child in multiprocessing.active_children())]
        families["load"] = [psutil.Process(pid) for pid in load]
        used = dict.fromkeys(families, 0.0)
        for name, family in families.items():
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    used[name] += sum(process.cpu_times()[:4])
        return used

    def node_cpu_seconds(self):
        used = Counter()
        for process in self.family("node")[1:]:
            with suppress(psutil.NoSuchProcess):
                used[program_of(process), process.pid] = sum(process.cpu_times()[:2])
        return used

    def family(self, name):
        if name not in self.roots:
            return []
        root = psutil.Process(self.roots[name])
        return [root, *root.children(recursive=True)]

    def in_core_seconds(self):
        return self._describe(lambda used: f"{used:.2f}")

    def __str__(self):
        seconds = time.monotonic() - self.began
        return f"of a core: {self._describe(lambda used: f'{used / seconds:.1%}')}"

    def _describe(self, show):
        parts = ", ".join(f"{name} {show(used)}" for name, used in self.core_seconds().items())
        if "node" not in self.roots:
            return parts
        programs = ", ".join(
            f"{name} {' + '.join(show(each) for each in used if each) or show(0)}"
            for name, used in self.node_core_seconds().items()
        )
        return f"{parts}; node memory {self.node_megabytes():.0f} MB\n    in the node: {programs}"


def program_of(process):
    """The module that a child of the node runs, such as "dispatcher"."""
    modules = [word for word in process.cmdline() if word.startswith("infra.")]
    name = modules[-1].rpartition(".")[2] if modules else process.name()
    return "web" if name == "server" else name
