"""Keeps Python's collector from walking through a process's whole memory again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def collect_less() -> None:
    """What the process has made so far must be there to stay."""
    gc.freeze()
    # An import or a batch makes thousands of objects that all live on. Python's own limit is 700.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


@contextmanager
def collector_paused() -> Iterator[None]:
    """An import makes many objects and no garbage, so looking for some only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
