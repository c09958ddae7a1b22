"""Lets `dag.test()` run under freezegun, whose `datetime` is a subclass that no message can hold.

The tasks see the frozen time. The engine keeps the real one, and so its timers go on.
"""

import sys
from importlib import import_module

from dexaflow.runtime.inline.import_hooks import once_imported

_IMPORTED_ON_USE = (
    "dexaflow.testing.one_task",
    "dexaflow.runtime.timetables",
    "dexaflow.runtime.worker.triggers",
)


def exempt_our_modules() -> None:
    """It must come before `@freeze_time` is applied, which copies the list."""
    once_imported("freezegun", lambda module: module.configure(extend_ignore_list=["dexaflow."]))


def import_ahead() -> None:
    """A module that is first imported under a frozen clock would keep the false class."""
    if "freezegun" in sys.modules:
        for name in _IMPORTED_ON_USE:
            import_module(name)
