"""Waiting on a condition."""

import time


def eventually(condition, timeout=60.0, every=0.02):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout:g} s"
        time.sleep(every)
    return value
