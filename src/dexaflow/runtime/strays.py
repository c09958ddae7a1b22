"""Finds and kills the processes that an agent or a task has left, wherever they have gone.

Each carries a mark in its environment, which it hands down. That survives the death of its
parent, a new session and a restart of the control plane, as no list of pids could.
"""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from dexaflow.runtime.orders import MARK

_PATIENCE = 5.0


def kill_marked(mark: str, *, stdin: int | None = None, descendants: bool = False) -> None:
    """Blocks until all are dead. The caller is spared.

    A program that was given an environment of its own is still known by the inode of the `stdin`
    that it inherited, or as one of the caller's `descendants`.
    """

    def is_ours(process: psutil.Process) -> bool:
        return (
            (descendants and process.ppid() == os.getpid())
            or process.environ().get(MARK, "").startswith(mark)
            or (stdin is not None and _stdin_of(process) == f"socket:[{stdin}]")
        )

    frozen: set[psutil.Process] = set()
    # A frozen process starts no more, and its children keep their parent while we look.
    while found := _find(is_ours) - frozen:
        _send(found, signal.SIGSTOP)
        frozen |= found
    _send(frozen, signal.SIGKILL)
    deadline = time.monotonic() + _PATIENCE
    while any(map(_is_alive, frozen)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _find(is_ours: Callable[[psutil.Process], bool]) -> set[psutil.Process]:
    """Ours, and those in their groups or below them, which may have shed the mark."""
    parents: dict[psutil.Process, int] = {}
    groups: dict[psutil.Process, int] = {}
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and _is_alive(process):
                parents[process], groups[process] = process.ppid(), os.getpgid(pid)
                if is_ours(process):
                    found.add(process)
    while True:
        pids = {process.pid for process in found} | {groups[process] for process in found}
        kin = {process for process in groups if pids & {parents[process], groups[process]}}
        if kin <= found:
            return found
        found |= kin


def _stdin_of(process: psutil.Process) -> str:
    """Only Linux tells."""
    return str(Path(f"/proc/{process.pid}/fd/0").readlink())


def _send(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
