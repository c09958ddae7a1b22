"""Finds and kills the processes that an agent or a task has left, wherever they have gone.

Each carries a mark in its environment, which it hands down. That survives the death of its
parent, a new session and a restart of the control plane, as no list of pids could.
"""

import os
import signal
import time
from contextlib import suppress

import psutil

from dexaflow.runtime.orders import MARK

_PATIENCE = 5.0


def kill_marked(mark: str) -> None:
    """Blocks until all are dead. The caller is spared."""
    frozen: set[psutil.Process] = set()
    # A frozen process starts no more, and its children keep their parent while we look.
    while found := _find(mark) - frozen:
        _send(found, signal.SIGSTOP)
        frozen |= found
    _send(frozen, signal.SIGKILL)
    deadline = time.monotonic() + _PATIENCE
    while any(map(_is_alive, frozen)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _find(mark: str) -> set[psutil.Process]:
    """The marked ones, and those in their groups or below them, which may have shed the mark."""
    parents: dict[psutil.Process, int] = {}
    groups: dict[psutil.Process, int] = {}
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and _is_alive(process):
                parents[process], groups[process] = process.ppid(), os.getpgid(pid)
                if process.environ().get(MARK, "").startswith(mark):
                    found.add(process)
    while True:
        pids = {process.pid for process in found} | {groups[process] for process in found}
        kin = {process for process in groups if pids & {parents[process], groups[process]}}
        if kin <= found:
            return found
        found |= kin


def _send(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
