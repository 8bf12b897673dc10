import time


def wait_until(condition, timeout=60, what=None):
    """The first true value of `condition()`. The deadline is for a hang, so keep it generous."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = getattr(condition, "__code__", None)
            place = f"{code.co_filename}:{code.co_firstlineno}" if code else condition
            raise AssertionError(f"waited {timeout} s for {what or place}; last saw {value!r}")
        time.sleep(0.05)
    return value
