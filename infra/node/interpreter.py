"""Interpreter settings for the processes on the hot path."""

import gc
import sys


def tune_interpreter() -> None:
    """Makes garbage collections rare and thread switches quick. Call it after the imports."""
    # A herd's 50,000 short-lived objects would set off full collections in the middle of it.
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)
    # A transaction's thread needs the GIL back after each statement, while it holds locks.
    sys.setswitchinterval(0.001)
