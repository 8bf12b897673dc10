"""The real `tickwell` command, run to its end or kept running."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from infra.lifetime import spawn
from tests.support.waiting import wait_until

TICKWELL = str(Path(sys.executable).with_name("tickwell"))


def environment(env=None):
    """Ours, without the developer's own settings, plus `env`, in which None unsets."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TICKWELL_")}
    return {k: str(v) for k, v in {**inherited, **(env or {})}.items() if v is not None}


def tickwell(*arguments, env=None, **options):
    """The `CompletedProcess`, with text for its output."""
    command = [TICKWELL, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(env), capture_output=True, text=True, timeout=180, **options
    )


def refusal(*arguments, env=None):
    """The one line with which the command must fail."""
    result = tickwell(*arguments, env=env)
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def alive(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if lives(process)]


class Running:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command, log_file, env=None):
        self.command, self.log_file, self.env = list(map(str, command)), log_file, dict(env or {})
        self.process = None

    def __enter__(self):
        return self.launch()

    def __exit__(self, *_):
        self.kill()

    def launch(self):
        with self.log_file.open("ab") as log:
            self.process = spawn(
                self.command,
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def wait_until(self, condition, timeout=120):
        """Fails at once, with the log, if the command ends meanwhile."""

        def check():
            assert self.process.poll() is None, f"it ended with {self.process.returncode}"
            return condition()

        try:
            return wait_until(check, timeout, what=" ".join(self.command))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log[-6000:]}") from None

    def processes(self):
        first = psutil.Process(self.process.pid)
        return [first, *first.children(recursive=True)]

    def running(self, module):
        """Those of its processes that run that Python module."""
        found = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                found += [process] if module in process.cmdline() else []
        return found

    def stop(self):
        """SIGTERM; gives the exit code."""
        self.process.terminate()
        return self.process.wait(120)

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole group; gives the exit code."""
        self.send(signal.SIGINT)
        return self.process.wait(120)

    def kill(self):
        self.send(signal.SIGKILL)
        if self.process:
            self.process.wait()

    def freeze(self):
        self.send(signal.SIGSTOP)

    def thaw(self):
        self.send(signal.SIGCONT)

    def send(self, number):
        """To the whole process group."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, number)
