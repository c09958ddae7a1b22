"""Does what the scheduler says."""

import asyncio
import getpass
import itertools
import logging
import os
import socket
from collections.abc import Coroutine, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from dexaflow.model.codebase import Codebase
from dexaflow.model.protocol import (
    Ack,
    Answer,
    Call,
    CallbackWork,
    Exited,
    Hello,
    LogAck,
    ParseFile,
    Returned,
    Serve,
    Start,
    Stop,
    TaskWork,
    ToAgent,
    TriggerWork,
    Welcome,
    Withdraw,
)
from dexaflow.runtime.agent.address import HeadStart
from dexaflow.runtime.agent.execution import CallbackExecution, Execution
from dexaflow.runtime.agent.family import PROCESSORS, Family
from dexaflow.runtime.agent.imports import DagTemplates
from dexaflow.runtime.agent.jobs import NOTHING, JobCall
from dexaflow.runtime.agent.libraries import Libraries
from dexaflow.runtime.agent.outbox import Outbox, Send
from dexaflow.runtime.agent.reuse import IdleWorkers
from dexaflow.runtime.agent.site import Site
from dexaflow.runtime.agent.sources import Sources
from dexaflow.runtime.agent.task_execution import TaskExecution
from dexaflow.runtime.agent.triggers import TriggerExecution, TriggerHosts

_SHUTDOWN_GRACE = 3.0
_MOST_CROWDING = 10
_TURN = 1.0


class Agent:
    def __init__(self, agent_id: UUID, slots: int, can_fork: bool) -> None:
        self.id = agent_id
        self.outbox = Outbox()
        self._slots = slots
        self._hellos = itertools.count()
        self._family, self._sources = self._supply(can_fork)
        self._libraries = Libraries(self._family) if can_fork else None
        self._templates = DagTemplates(can_fork)
        self._idle = IdleWorkers(most=slots)
        self._trigger_hosts = TriggerHosts()
        self._sites: dict[str, Site] = {}
        self._running: dict[UUID, Execution] = {}
        self._unsettled: set[UUID] = set()
        """The executions whose `Exited` has not been acknowledged."""
        self._slot_holders: set[UUID] = set()
        self._calls: set[UUID] = set()
        self._parsers = asyncio.Semaphore(max(PROCESSORS, 4))
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_ending = False

    def prepare(self, first: HeadStart) -> None:
        self._family.settings = first.settings
        self._sources.prepare(first.codebase)

    def hello(self) -> Hello:
        return Hello(
            agent_id=self.id,
            number=next(self._hellos),
            slots=self._slots,
            hostname=socket.gethostname(),
            unixname=_user_name(),
            executions=frozenset(self._unsettled),
        )

    def receive(self, messages: Sequence[ToAgent], send: Send) -> None:
        for message in messages:
            match message:
                case Answer():
                    self.outbox.answered(message)
                case Ack():
                    self.outbox.acknowledged(message)
                case LogAck():
                    self.outbox.log_acknowledged(message)
                case Welcome(settings):
                    self._family.settings = settings
                    self.outbox.connected(send)
                case _:
                    self._command(message)

    async def shut_down(self) -> None:
        """Give tasks a moment for their `on_kill`. Triggers are left for the next agent."""
        self._is_ending = True
        ending = [each for each in self._running.values() if not isinstance(each, TriggerExecution)]
        for execution in ending:
            execution.end("Dexaflow is shutting down.", _SHUTDOWN_GRACE)
        deadline = asyncio.get_running_loop().time() + _SHUTDOWN_GRACE + 1
        while any(execution.id in self._running for execution in ending):
            left = deadline - asyncio.get_running_loop().time()
            if left <= 0:
                break
            await asyncio.wait(self._tasks, timeout=left, return_when=asyncio.FIRST_COMPLETED)
        self.outbox.flush()

    def _supply(self, can_fork: bool) -> tuple[Family, Sources]:
        """Where its workers come from."""
        family = Family(self.id)
        return family, Sources(family, can_fork)

    def _command(self, message: Serve | Withdraw | Start | Stop | Call) -> None:
        match message:
            case Start() if message.execution_id not in self._unsettled and not self._is_ending:
                self._start(message)
            case Stop() if execution := self._running.get(message.execution_id):
                execution.stop(message)
            case Call() if message.id not in self._calls:
                self._calls.add(message.id)
                self._spawn(self._answer(message, self._sites.get(message.codebase)))
            case Serve(codebase):
                self._serve(codebase)
            case Withdraw(key):
                self._withdraw(key)

    def _serve(self, codebase: Codebase) -> None:
        if (known := self._sites.get(codebase.key)) and known.codebase == codebase:
            return
        self._withdraw(codebase.key)
        self._sites[codebase.key] = Site(
            codebase, self._family, self._sources, self.outbox, self._libraries
        )
        self._sources.prepare(codebase)

    def _withdraw(self, key: str) -> None:
        if site := self._sites.pop(key, None):
            if self._libraries:
                self._libraries.forget(site.codebase)
            self._templates.forget(site)
            self._trigger_hosts.forget(site)

    def _start(self, start: Start) -> None:
        self._unsettled.add(start.execution_id)
        if not (site := self._sites.get(start.codebase)):
            exited = Exited(datetime.now(UTC), failure=_not_served(start.codebase))
            self._report_exit(start.execution_id, exited, at_once=True)
            return
        execution: Execution
        match work := start.work:
            case TaskWork():
                execution = TaskExecution(start, work, site, self._templates, self._idle)
            case CallbackWork():
                execution = CallbackExecution(start, work, site)
            case TriggerWork():
                execution = TriggerExecution(start, work, site, self._trigger_hosts)
        self._running[execution.id] = execution
        if not isinstance(work, TriggerWork):
            self._slot_holders.add(execution.id)
        execution.crowding = min(1 + len(self._slot_holders) / PROCESSORS, _MOST_CROWDING)
        self._spawn(self._execute(execution))

    async def _execute(self, execution: Execution) -> None:
        exited = await execution.run()
        del self._running[execution.id]
        # After a success nothing waits for this report, unless it is for the slot.
        is_routine = isinstance(execution, TaskExecution) and execution.has_succeeded
        is_full = len(self._slot_holders) >= self._slots
        self._report_exit(execution.id, exited, at_once=is_full or not is_routine)

    def _report_exit(self, execution_id: UUID, exited: Exited, *, at_once: bool) -> None:
        def settled(_: object) -> None:
            self._unsettled.discard(execution_id)
            self._slot_holders.discard(execution_id)

        self.outbox.write(execution_id, exited, settled)
        if at_once:
            self.outbox.flush()

    async def _answer(self, call: Call, site: Site | None) -> None:
        try:
            if site:
                returned = await self._in_turn(call, site)
            else:
                returned = Returned(call.id, NOTHING, _not_served(call.codebase))
        except Exception as error:
            logging.exception("A call failed in the agent.")
            returned = Returned(call.id, NOTHING, f"The agent failed: {error!r}")
        self._calls.discard(call.id)
        self.outbox.returned(returned)

    async def _in_turn(self, call: Call, site: Site) -> Returned:
        """A timetable that hangs, or a slow webhook, soon gives up its place to other jobs."""
        async with self._parsers:
            job = asyncio.create_task(JobCall(call, site).run())
            await asyncio.wait([job], timeout=None if isinstance(call.job, ParseFile) else _TURN)
        return await job

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _not_served(codebase: str) -> str:
    return f"The project {codebase!r} is no longer being served."


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
