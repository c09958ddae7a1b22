"""Ending a check whose cost users decide, such as a regular expression that backtracks."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from dexaflow.model.errors import UserError

SECONDS = 2
_AGAIN_SECONDS = 0.05
"""Python drops an error that is raised in a finalizer."""


class _Overdue(BaseException):
    """Libraries catch `Exception`."""


@contextmanager
def cpu_limit(what: str, fix: str) -> Iterator[None]:
    """The block must change nothing, since it can end anywhere.

    Only a signal stops `re`, and only on the main thread. The scheduler has that thread everywhere
    but in `dag.test()`, where it serves nobody else.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    is_armed = True

    def interrupt(*_: object) -> None:
        if is_armed:
            raise _Overdue

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS, _AGAIN_SECONDS)
    try:
        yield
    except _Overdue:
        raise UserError(f"{what} took more than the limit of {SECONDS} s. {fix}") from None
    finally:
        is_armed = False
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
