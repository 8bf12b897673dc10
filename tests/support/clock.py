"""A wrong clock for a command.

The library comes from the `libfaketime` package: under the builds of Debian 12 and conda-forge,
Python's `time.sleep` fails.
"""

import subprocess
import sys
import time
from importlib.metadata import distribution

from tests.support.command import environment

_LIBRARY = "libfaketime/vendor/libfaketime/src/libfaketime.so.1"


def clock_off_by(seconds):
    """Environment variables. As on a real machine, the monotonic clock stays right."""
    env = {
        "LD_PRELOAD": distribution("libfaketime").locate_file(_LIBRARY),
        "FAKETIME": f"{seconds:+}",
        "DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }
    # A library that cannot be preloaded is passed over, and the test would then prove nothing.
    ask = [sys.executable, "-S", "-c", "import time; print(time.time())"]
    shown = float(subprocess.check_output(ask, env=environment(env)))
    assert abs(shown - time.time() - seconds) < abs(seconds) / 2, "the clock cannot be faked here"
    return env
