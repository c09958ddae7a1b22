"""Lets SIGTERM end the processes for which the SDK's handler would do nothing."""

import os
import signal
import threading

from airflow.sdk.bases.operator import BaseOperator

from dexaflow.runtime import tasks
from dexaflow.runtime.worker import logs

_forking = threading.local()


def install() -> None:
    signal.signal(signal.SIGURG, _die_if_deaf)
    os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_hear_again)


def _die_if_deaf(*_: object) -> None:
    """The agent sends SIGURG after its SIGTERM, for which the SDK only calls `on_kill`.

    If that does nothing, the task would run on until SIGKILL, a minute later.
    """
    on_kill = getattr(tasks.running and tasks.running.task, "on_kill", BaseOperator.on_kill)
    does_nothing = getattr(on_kill, "__func__", on_kill) is BaseOperator.on_kill
    if _handler_is_sdks() and tasks.running and does_nothing:
        logs.flush()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)


def _hear_again() -> None:
    """In a task's own fork the handler ignores it, and so `Pool.terminate` can wait for ever."""
    if _handler_is_sdks():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _release()


def _hold() -> None:
    """Python forgets a signal that reaches a fork in its first instant."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _release() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _handler_is_sdks() -> bool:
    return getattr(signal.getsignal(signal.SIGTERM), "__module__", "").startswith("airflow.sdk.")
