"""A template's loop: fork on request, and report each fork's end."""

import gc
import os
import select
import signal
import socket
from contextlib import suppress
from typing import NoReturn

from dexaflow.runtime.orders import FORK, RETIRE, Forked, Reaped
from dexaflow.runtime.worker import bare_fork, logs, wire


def serve_forks(agent_mark: str) -> int:
    """Returns only in a fork, which has its own socket, pipe and group, with its number from 0."""
    logs.flush()
    # A collection in a fork would otherwise write to, and so copy, every page of the heap.
    gc.freeze()
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    users_handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    poller = select.poll()
    poller.register(0, select.POLLIN)
    poller.register(woken, select.POLLIN)
    number = 0
    try:
        while True:
            if 0 not in dict(poller.poll()):
                _report_ends(woken)
            elif _fork(_next_request()):
                break
            else:
                number += 1
    except (EOFError, ConnectionError):
        _clean_up_after_agent(agent_mark)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, users_handler)
    os.close(woken)
    os.close(wake)
    return number


def _next_request() -> list[int]:
    request, fds, _, _ = socket.recv_fds(wire.SOCKET, 1, 2)
    if request == RETIRE:
        os._exit(0)
    if request != FORK:
        raise EOFError
    return fds


def _report_ends(woken: int) -> None:
    os.read(woken, 4096)
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            wire.tell(Reaped(ended[0], os.waitstatus_to_exitcode(ended[1])))


def _fork(fds: list[int]) -> bool:
    """True in the fork."""
    try:
        socket_end, pipe_end = fds
        forked = Forked(bare_fork.fork())
    except (OSError, ValueError) as error:
        forked = Forked(None, f"No process could be forked: {error}")
    if forked.pid == 0:
        os.setpgid(0, 0)
        for source, target in ((socket_end, 0), (pipe_end, 1), (pipe_end, 2)):
            os.dup2(source, target)
    else:
        wire.tell(forked)
    for fd in fds:
        os.close(fd)
    return forked.pid == 0


def _clean_up_after_agent(agent_mark: str) -> NoReturn:
    """It has died, and so may have the control plane, which would otherwise do this."""
    from dexaflow.runtime import strays

    strays.kill_marked(agent_mark)
    os._exit(0)
