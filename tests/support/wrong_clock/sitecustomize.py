"""Shifts the wall clock of each Python process that has this folder on its PYTHONPATH."""

import os
import sys
import time

# time-machine would import pytest, which takes longer than starting a node's process.
sys.modules["pytest"] = None
import time_machine  # noqa: E402

del sys.modules["pytest"]

time_machine.travel(time.time() + float(os.environ["CLOCK_OFF_BY_SECONDS"])).start()
time.time()  # The shifted clock begins to tick when it is first read.
