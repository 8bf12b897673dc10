"""A wrong clock for a Python command and the Python processes that it starts."""

import subprocess
import sys
import time
from pathlib import Path

from tests.support.command import environment

_READINGS = """
import datetime, time
print(time.time(), time.time_ns() / 1e9, datetime.datetime.now(datetime.UTC).timestamp())
"""


def clock_off_by(seconds):
    """Environment variables. As on a real machine, the monotonic clock stays right."""
    env = {"PYTHONPATH": Path(__file__).with_name("wrong_clock"), "CLOCK_OFF_BY_SECONDS": seconds}
    # Python passes over a sitecustomize that fails, and the test would then prove nothing.
    for shown in subprocess.check_output(
        [sys.executable, "-c", _READINGS], env=environment(env)
    ).split():
        assert abs(float(shown) - time.time() - seconds) < abs(seconds) / 2, "the clock is right"
    return env
