"""A template: a worker that does nothing but fork, and keeps a few forks ready."""

import asyncio
import signal
from collections import deque

from dexaflow.runtime.agent.family import Family
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.requests import Frame
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import FORK, RETIRE, Forked, Reaped, ServeForks


class Template:
    def __init__(self, family: Family, worker: Worker, spares: int) -> None:
        self.is_open = True
        self._family = family
        self._worker = worker
        self._wanted_spares = spares
        self._spares: deque[Worker] = deque()
        self._unborn: deque[Worker] = deque()
        self._takers: deque[asyncio.Future[Worker | None]] = deque()
        self._children: set[int] = set()
        worker.attendant = self
        worker.order(ServeForks())
        worker.listen()

    async def take(self) -> Worker | None:
        """None if the template has ended. Raises `OSError` if the system has no room."""
        while self._spares and self._spares[0].exit:
            self._spares.popleft()
        if not self.is_open:
            return None
        if self._spares:
            # Whoever takes it sends an order first, and only then is the template woken.
            asyncio.get_running_loop().call_soon(self._restock)
            return self._spares.popleft()
        self._fork()
        taker: asyncio.Future[Worker | None] = asyncio.get_running_loop().create_future()
        self._takers.append(taker)
        self._restock()
        try:
            return await taker
        except asyncio.CancelledError:
            if not taker.cancelled() and not taker.exception() and (unused := taker.result()):
                unused.dismiss()
            raise

    def retire(self) -> None:
        """The forks that are at work, or have been asked for, go on."""
        if self.is_open:
            self._close()
            self._worker.channel.send(RETIRE)

    def on_frame(self, worker: Worker, frame: Frame) -> None:
        match frame.body:
            case Forked(pid=int(pid)):
                child = self._unborn.popleft()
                self._children.add(pid)
                self._family.born(child, pid)
                self._hand_out(child)
            case Forked(error=error):
                self._unborn.popleft().dismiss()
                if len(self._takers) > len(self._unborn) and not self._takers[-1].done():
                    self._takers.pop().set_exception(OSError(error))
            case Reaped(pid, exit_code):
                self._children.discard(pid)
                self._family.died(pid, Exit(exit_code))
            case _:
                # An at-fork handler of the user's has made a request, which nobody will answer.
                worker.signal(signal.SIGKILL, group=False)

    def on_lines(self, lines: list[Line]) -> None:
        """A template's output belongs to no log."""

    def on_exit(self, worker: Worker, exit: Exit) -> None:
        self._close()
        for unborn in self._unborn:
            unborn.dismiss()
        for taker in self._takers:
            if not taker.done():
                taker.set_result(None)
        for pid in self._children:
            self._family.adopt(pid)

    def _hand_out(self, child: Worker) -> None:
        while self._takers:
            if not (taker := self._takers.popleft()).done():
                taker.set_result(child)
                return
        if self.is_open and len(self._spares) < self._wanted_spares:
            self._spares.append(child)
        else:
            child.dismiss()

    def _restock(self) -> None:
        coming = len(self._spares) + len(self._unborn) - len(self._takers)
        try:
            for _ in range(self._wanted_spares - coming if self.is_open else 0):
                self._fork()
        except OSError:
            pass  # Whoever needs the next one meets the same error, and reports it.

    def _fork(self) -> None:
        child = self._family.new_worker()
        child.secrets = self._worker.secrets
        self._unborn.append(child)
        self._worker.channel.send(FORK, child.far_ends)

    def _close(self) -> None:
        self.is_open = False
        while self._spares:
            self._spares.popleft().dismiss()
