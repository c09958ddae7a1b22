"""Waiting on a condition."""

import time


def eventually(condition, timeout=60.0):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout:g} s"
        time.sleep(0.02)
    return value
