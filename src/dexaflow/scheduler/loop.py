"""The scheduler, as commands and executors see it. Each call becomes work for its next turn."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, TypeVar
from uuid import UUID, uuid4

from dexaflow.executors.plane import Demand, Executor, Sender
from dexaflow.model.codebase import AgentKind, Codebase
from dexaflow.model.events import AgentLeft, AgentServes, Event
from dexaflow.model.ids import Ids
from dexaflow.model.protocol import (
    Call,
    FromAgent,
    Hello,
    Job,
    LogAck,
    LogChunk,
    Read,
    Returned,
    Welcome,
    Write,
)
from dexaflow.model.settings import Settings
from dexaflow.scheduler import inbound
from dexaflow.scheduler.agents import Link
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.requests.secrets import record_grant
from dexaflow.scheduler.turns import Turns
from dexaflow.store import Logs, Store, StoreError, Transaction

T = TypeVar("T")


class Pulse(NamedTuple):
    at: datetime
    agents: list[str]
    """The host of each that is connected."""


class Scheduler:
    """`submit`, `edit` and `ask` are for any thread. All else belongs to its event loop."""

    def __init__(
        self,
        store: Store,
        logs: Logs,
        settings: Settings,
        *,
        secrets: Store | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        ids: Ids | None = None,
        guard: Callable[[Transaction], None] | None = None,
    ) -> None:
        """`secrets` holds the Variables and Connections, if `store` does not."""
        self._turns = Turns(store, logs, settings, secrets, clock, ids or Ids(), guard)
        self._agents = self._turns.agents
        self._logs = logs
        self._settings = settings
        self._is_holding = False
        self._last_hellos: dict[UUID, int] = {}
        self.observers = self._turns.observers
        self.refusal: Callable[[], StoreError] | None = None
        """While it is set, as on a replica that does not lead, commands raise what it gives."""

    @asynccontextmanager
    async def running(self, executor: Executor) -> AsyncIterator[None]:
        self._turns.start()
        cleaning = asyncio.create_task(self._retain())
        try:
            async with self._turns.until_hopeless():
                await executor.start(self)
                yield
        finally:
            cleaning.cancel()
            await executor.stop()
            self._turns.alarm.stop()
            self.step()

    def step(self) -> None:
        """Take a turn now. One that is `running` does so by itself."""
        self._turns.take()

    async def _retain(self) -> None:
        if days := self._settings.retention_days:
            from dexaflow.scheduler.retention import retain

            await retain(days, self._turns.enqueue, self._logs)

    # Commands

    def submit(self, command: Event[T]) -> Future[T]:
        """Its answer, once its changes are on disk."""
        # A copy, since the engine goes on changing its records while the sender reads them.
        return self._enqueue(lambda batch: deepcopy(batch.command(command)))

    def edit(self, change: Callable[[Batch], T]) -> Future[T]:
        """Do several things in one commit. A `UserError` does not undo those that came before."""

        def apply(batch: Batch) -> T:
            batch.state.sequences.forget_all()
            return change(batch)

        return self._enqueue(apply)

    def pulse(self) -> Future[Pulse]:
        """Proof that it takes its turns and can reach the store. For any thread."""

        def take(batch: Batch) -> Pulse:
            known = batch.state.agents
            return Pulse(
                batch.now, [known[it].hostname for it in self._agents.links if it in known]
            )

        return self._enqueue(take)

    def codebases(self) -> list[Codebase]:
        """Those that are served. For any thread."""
        if self.refusal:
            raise self.refusal()
        return list(self._agents.codebases.values())

    def serve(self, codebase: Codebase) -> None:
        """Let a project's work be dispatched."""
        self._agents.serve(codebase)
        self._turns.post(partial(record_grant, codebase=codebase), must_repeat=True)
        self._turns.post(self._announce_codebases)

    def withdraw(self, codebase: str) -> None:
        self._agents.withdraw(codebase)
        self._turns.post(self._announce_codebases)

    def hold(self, is_holding: bool) -> None:
        """While it holds, no task, callback or trigger starts. Files are still parsed."""
        self._is_holding = is_holding
        self._turns.post(self._announce_codebases)

    def ask(self, codebase: str, job: Job) -> Future[Returned]:
        """Ask users' code, on whichever agent serves it."""
        if self.refusal:
            raise self.refusal()
        returned = self._agents.call(Call(uuid4(), codebase, job))
        self._turns.alarm.ring_from_any_thread()
        return returned

    async def call(self, codebase: str, job: Job, returns: type[T]) -> T:
        return (await asyncio.wrap_future(self.ask(codebase, job))).result(returns)

    @property
    def is_idle(self) -> bool:
        """Whether no run is unfinished and no process is left."""
        return self._turns.state is not None and self._turns.state.engine.is_idle

    # The control plane, as executors see it

    def connected(
        self,
        hello: Hello,
        send: Sender,
        hang_up: Callable[[], None],
        serves: Callable[[str], bool] = lambda _: True,
    ) -> None:
        if hello.number < self._last_hellos.get(hello.agent_id, 0):
            # It was overtaken, and does not name the work that the agent has been given since.
            hang_up()
            return
        self._last_hellos[hello.agent_id] = hello.number
        link = Link(send, hang_up, serves, [Welcome(self._settings)], takes_calls=not hello.pod)
        self._agents.attach(hello.agent_id, link)
        self._turns.post(lambda batch: inbound.join(batch, hello))
        self._turns.post(self._announce_codebases)

    def received(self, agent_id: UUID, messages: Sequence[FromAgent]) -> None:
        if not (link := self._agents.links.get(agent_id)):
            return
        requests: list[Read | Write] = []
        for message in messages:
            match message:
                case Read() | Write():
                    requests.append(message)
                case LogChunk(execution_id=execution_id, offset=offset, data=data):
                    self._turns.write_log(message)
                    link.outbox.append(LogAck(execution_id, offset + len(data)))
                case Returned():
                    self._agents.returned(message)
        self._turns.post(
            lambda batch: link.outbox.extend(
                inbound.handle(batch, agent_id, requests, self._turns.containment)
            )
        )

    def disconnected(self, agent_id: UUID) -> None:
        self._agents.detach(agent_id)
        self._turns.post(lambda batch: batch.tell(AgentLeft(agent_id)))

    def lost(self, agent_id: UUID, reason: str) -> None:
        self._agents.detach(agent_id)
        self._last_hellos.pop(agent_id, None)
        self._turns.post(lambda batch: inbound.lose(batch, agent_id, reason), must_repeat=True)

    def known_agents(self) -> Collection[UUID]:
        """Also while the store is out of reach, when an agent is likeliest to give up."""
        return list(self._turns.known_agents)

    def is_busy(self, agent_id: UUID) -> bool:
        return self._turns.state is None or self._turns.state.engine.is_busy(agent_id)

    def demands(self) -> list[Demand]:
        engine = self._turns.state.engine if self._turns.state and not self._is_holding else None
        served = self._agents.codebases
        waiting = dict.fromkeys(map(AgentKind, served), 0)
        waiting.update(engine.waiting_for_agents() if engine else {})
        return [
            Demand(
                kind,
                served[kind.codebase].image,
                served[kind.codebase].workers,
                tasks,
            )
            for kind, tasks in waiting.items()
            if kind.codebase in served
        ]

    def _announce_codebases(self, batch: Batch) -> None:
        for agent_id in self._agents.links.keys() & batch.state.agents.keys():
            served = filter(self._agents.links[agent_id].serves, self._agents.codebases)
            batch.tell(AgentServes(agent_id, frozenset(() if self._is_holding else served)))

    def _enqueue(self, apply: Callable[[Batch], T]) -> Future[T]:
        if self.refusal:
            raise self.refusal()
        return self._turns.enqueue(apply)
