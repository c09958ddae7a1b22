"""Knows every worker by its pid, and sees to it that each one's end is noticed."""

import asyncio
import ctypes
import os
import resource
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID

from dexaflow.model.settings import Settings
from dexaflow.runtime import strays
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import MARK, mark_of, mark_within

PROCESSORS = os.cpu_count() or 1

_PR_SET_CHILD_SUBREAPER = 36
_ROOM_AROUND_XCOM = 1024 * 1024
_LEAST_FRAME_LIMIT = 64 * 1024 * 1024


class Family:
    def __init__(self, agent_id: UUID) -> None:
        self.settings = Settings()
        self.mark = mark_of(agent_id)
        self._workers: dict[int, Worker] = {}
        if sys.platform == "linux":
            # The forks of a template that has ended become ours, and so we still see them exit.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        with suppress(ValueError, OSError):
            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            wanted = 10_000 if hard == resource.RLIM_INFINITY else min(hard, 10_000)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        self._loop = asyncio.get_running_loop()
        signal.signal(signal.SIGCHLD, self._on_child_signal)

    def new_worker(self) -> Worker:
        return Worker(max(self.settings.max_xcom_bytes, _LEAST_FRAME_LIMIT) + _ROOM_AROUND_XCOM)

    def spawn(self, python: str, environ: Mapping[str, str]) -> Worker:
        worker = self.new_worker()
        socket_end, pipe_end = worker.far_ends
        moves = [(socket_end, 0), (pipe_end, 1), (pipe_end, 2)]
        try:
            pid = os.posix_spawn(
                python,
                # -u keeps what C code prints in order, and -P keeps our folder off the path.
                [python, "-u", "-P", "-m", "dexaflow.runtime.worker"],
                {**environ, MARK: self.mark},
                file_actions=[(os.POSIX_SPAWN_DUP2, *move) for move in moves],
                setpgroup=0,
                setsigmask=(),
                setsigdef=(signal.SIGTERM, signal.SIGINT),
            )
        except (OSError, ValueError):
            worker.dismiss()
            raise
        finally:
            os.close(socket_end)
            os.close(pipe_end)
        self.born(worker, pid)
        return worker

    def born(self, worker: Worker, pid: int) -> None:
        worker.pid = pid
        self._workers[pid] = worker

    def died(self, pid: int, exit: Exit) -> None:
        if worker := self._workers.pop(pid, None):
            worker.exited(exit)

    def adopt(self, pid: int) -> None:
        """Its template has ended. Unless that had already reaped it, it is now our child."""
        try:
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            self.died(pid, Exit(None))

    async def kill_strays_of(self, worker: Worker) -> None:
        with suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
        mark = mark_within(self.mark, worker.pid)
        await asyncio.to_thread(strays.kill_marked, mark, stdin=worker.stdin_inode)

    def _on_child_signal(self, *_: object) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._reap)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self.died(ended[0], Exit(os.waitstatus_to_exitcode(ended[1])))
