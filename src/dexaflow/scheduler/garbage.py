"""Keeps Python's collector from walking through the scheduler's memory again and again."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def collect_less() -> None:
    """For a process that has started: what it has made so far is there to stay."""
    gc.freeze()
    # One batch makes thousands of objects that live until its commit. Python's own limit is 700.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
