"""An agent inside the calling process. Each of its workers is a turn on the calling thread."""

import asyncio
import os
import signal
import socket
import threading
from collections import deque
from collections.abc import Sequence
from uuid import UUID, uuid4

from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import UserError
from dexaflow.model.protocol import Exited, ToAgent
from dexaflow.model.settings import Settings
from dexaflow.runtime.agent.dispatch import Agent
from dexaflow.runtime.agent.family import Family
from dexaflow.runtime.agent.outbox import Send
from dexaflow.runtime.agent.sources import Sources
from dexaflow.runtime.agent.worker import Exit, Worker

# Runs are held to one task each. These are for the runs that one triggers, and for callbacks.
SLOTS = 10_000
_LARGEST_FRAME = 2**32


class Turn(Worker):
    """It has no output of its own: a task writes straight to the process's."""

    def __init__(self, turns: "Turns") -> None:
        super().__init__(_LARGEST_FRAME)
        socket_end, pipe_end = self.far_ends
        os.close(pipe_end)
        self.end = socket.socket(fileno=socket_end)
        self.pid = os.getpid()
        self._turns = turns
        self._loop = asyncio.get_running_loop()

    def signal(self, number: int, *, group: bool = True) -> None:
        """Only a turn that has not begun can be stopped."""
        if self._turns.withdraw(self):
            self.finish(-signal.SIGTERM)

    def finish(self, exit_code: int) -> None:
        """For any thread."""
        self.end.close()
        if not self.exit:
            self._loop.call_soon_threadsafe(self.exited, Exit(exit_code))

    def exited(self, exit: Exit) -> None:
        if not self.exit:
            self._turns.unfinished.discard(self)
            super().exited(exit)


class Turns:
    """The line that the agent's thread adds to, and the calling thread takes from."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.executions = 0
        """How many tasks and callbacks the agent has, whether or not they are in line yet."""
        self.unfinished: set[Turn] = set()
        self._waiting: deque[Turn] = deque()
        self._is_closed = False

    def add(self) -> Turn:
        with self.changed:
            if self._is_closed:
                raise UserError("The run was interrupted.")
            self._waiting.append(turn := Turn(self))
            self.unfinished.add(turn)
            self.changed.notify_all()
            return turn

    def withdraw(self, turn: Turn) -> bool:
        with self.changed:
            if is_waiting := turn in self._waiting:
                self._waiting.remove(turn)
            return is_waiting

    def take(self, *, under_way: int | None = None) -> Turn | None:
        """None when the line is closed, or when there are only the executions `under_way`."""

        def has_news() -> bool:
            is_quiet = under_way is not None and self.executions <= under_way
            return bool(self._waiting or self._is_closed or is_quiet)

        with self.changed:
            self.changed.wait_for(has_news)
            return self._waiting.popleft() if self._waiting else None

    def close(self) -> None:
        """On the agent's thread. It hangs up on the turns that have begun."""
        with self.changed:
            self._is_closed = True
            for turn in self._waiting:
                turn.end.close()
            self._waiting.clear()
            self.changed.notify_all()
        for turn in list(self.unfinished):
            turn.exited(Exit(0))


class InlineAgent(Agent):
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        super().__init__(uuid4(), SLOTS, can_fork=False)

    def receive(self, messages: Sequence[ToAgent], send: Send) -> None:
        # One execution's end and its successor's start come together, and must be seen so.
        with self._turns.changed:
            super().receive(messages, send)
            self._turns.executions = len(self._slot_holders)
            self._turns.changed.notify_all()

    def _supply(self, can_fork: bool) -> tuple[Family, Sources]:
        return _NoProcesses(), _FromTheLine(self._turns)

    def _report_exit(self, execution_id: UUID, exited: Exited, *, at_once: bool) -> None:
        """Whoever called `dag.test()` waits for the last of these."""
        super()._report_exit(execution_id, exited, at_once=True)


class _NoProcesses(Family):
    """The children of this process, and its signals, are the user's."""

    def __init__(self) -> None:
        self.settings = Settings()

    async def kill_strays_of(self, worker: Worker) -> None:
        pass


class _FromTheLine(Sources):
    def __init__(self, turns: Turns) -> None:
        self._turns = turns

    def prepare(self, codebase: Codebase) -> None:
        pass

    async def take(self, codebase: Codebase) -> Worker:
        return self._turns.add()
