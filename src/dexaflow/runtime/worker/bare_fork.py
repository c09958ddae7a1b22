"""A fork without Python's at-fork handlers, which copy 280 pages to reset locks that are free.

A template has one thread, so only handlers that do more than that are needed. If one that is not
known here has been registered, forks are made in the usual way.
"""

import ctypes
import os
import random
import sys
import sysconfig
from typing import Any

_ONLY_RESET_LOCKS_OR_CACHES = (
    *("threading", "logging", "concurrent.futures.thread", "asyncio.events", "fsspec.spec"),
    *("importlib_metadata", "dexaflow.runtime.worker.logs", "dexaflow.runtime.worker.stopping"),
    *(
        "airflow._shared.observability.metrics.stats",
        "airflow.sdk._shared.observability.metrics.stats",
    ),
)

# Unlike `CDLL`, this keeps the interpreter's lock during the call.
_libc = ctypes.PyDLL(None, use_errno=True)
_is_safe = not sysconfig.get_config_var("Py_GIL_DISABLED")


def watch_handlers() -> None:
    register = os.register_at_fork

    def noting(**handlers: Any) -> None:
        global _is_safe
        _is_safe &= sys._getframe(1).f_globals.get("__name__") in _ONLY_RESET_LOCKS_OR_CACHES
        register(**handlers)

    os.register_at_fork = noting


def fork() -> int:
    if not _is_safe:
        return os.fork()
    pid: int = _libc.fork()
    if pid < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if pid == 0:
        random.seed()
    return pid
