"""The scheduler."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar
from uuid import UUID, uuid4

from dexaflow.executors.plane import Demand, Executor, Sender
from dexaflow.model.codebase import Berth, Codebase
from dexaflow.model.errors import UserError
from dexaflow.model.events import AgentLeft, AgentServes, Answered, Event, Reported
from dexaflow.model.faults import BlamedError
from dexaflow.model.ids import Ids
from dexaflow.model.instructions import Ask, Instruction, Send, WriteLog
from dexaflow.model.logs import OURS, LogLine
from dexaflow.model.protocol import (
    Call,
    Exited,
    FromAgent,
    Hello,
    Job,
    LogAck,
    LogChunk,
    Read,
    Returned,
    Start,
    Welcome,
    Write,
)
from dexaflow.model.settings import Settings
from dexaflow.scheduler import inbound
from dexaflow.scheduler.agents import Agents, Link
from dexaflow.scheduler.alarm import Alarm
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.observer import Observer
from dexaflow.scheduler.requests.secrets import record_grant
from dexaflow.scheduler.state import State
from dexaflow.scheduler.suspicion import Suspicion, cause_of, is_outage
from dexaflow.store import Logs, Store, StoreError, Transaction

T = TypeVar("T")
log = logging.getLogger(__name__)

_RETRY_AFTER = timedelta(seconds=0.5)


@dataclass(slots=True)
class _Input:
    apply: Callable[[Batch], Any]
    future: Future[Any] | None = None
    """Of someone who waits for the commit."""
    must_repeat: bool = False
    """Nobody would send it again if its batch failed."""
    chances: int = 4
    """How many batches may fail before the one who waits is told."""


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
        self.observers: list[Observer] = []
        self.refusal: Callable[[], StoreError] | None = None
        """While it is set, as on a replica that does not lead, commands raise what it gives."""
        self._is_holding = False
        self._outage: str | None = None
        """What the store keeps failing with, which is logged once."""
        self._store = store
        self._logs = logs
        self._settings = settings
        self._secrets = secrets
        self._clock = clock
        self._ids = ids or Ids()
        self._guard = guard
        self._state: State | None = None
        self._known_agents: Collection[UUID] = ()
        self._agents = Agents(self._fail_unsent)
        self._suspicion = Suspicion()
        self._inbox: list[_Input] = []
        self._alarm = Alarm(self.step, clock)

    @asynccontextmanager
    async def running(self, executor: Executor) -> AsyncIterator[None]:
        with self._store.transaction() as transaction:
            self._load(transaction)
        self._alarm.start()
        cleaning = asyncio.create_task(self._retain())
        try:
            await executor.start(self)
            yield
        finally:
            cleaning.cancel()
            await executor.stop()
            self._alarm.stop()
            self.step()

    async def _retain(self) -> None:
        if days := self._settings.retention_days:
            from dexaflow.scheduler.retention import retain

            await retain(days, partial(self._enqueue, is_own=True), self._logs)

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
        self._post(partial(record_grant, codebase=codebase), must_repeat=True)
        self._post(self._announce_codebases)

    def withdraw(self, codebase: str) -> None:
        self._agents.withdraw(codebase)
        self._post(self._announce_codebases)

    def hold(self, is_holding: bool) -> None:
        """While it holds, no task, callback or trigger starts. Files are still parsed."""
        self._is_holding = is_holding
        self._post(self._announce_codebases)

    def ask(self, codebase: str, job: Job) -> Future[Returned]:
        """Ask users' code, on whichever agent serves it."""
        if self.refusal:
            raise self.refusal()
        returned = self._agents.call(Call(uuid4(), codebase, job))
        self._alarm.ring_from_any_thread()
        return returned

    async def call(self, codebase: str, job: Job, returns: type[T]) -> T:
        return (await asyncio.wrap_future(self.ask(codebase, job))).result(returns)

    @property
    def is_idle(self) -> bool:
        """Whether no run is unfinished and no process is left."""
        return self._state is not None and self._state.engine.is_idle

    # The control plane, as executors see it

    def connected(
        self,
        hello: Hello,
        send: Sender,
        hang_up: Callable[[], None],
        serves: Callable[[str], bool] = lambda _: True,
    ) -> None:
        link = Link(send, hang_up, serves, [Welcome(self._settings)], takes_calls=not hello.pod)
        self._agents.attach(hello.agent_id, link)
        self._post(lambda batch: inbound.join(batch, hello))
        self._post(self._announce_codebases)

    def received(self, agent_id: UUID, messages: Sequence[FromAgent]) -> None:
        if not (link := self._agents.links.get(agent_id)):
            return
        requests: list[Read | Write] = []
        for message in messages:
            match message:
                case Read() | Write():
                    requests.append(message)
                case LogChunk(execution_id=execution_id, offset=offset, data=data):
                    self._write_log(message)
                    link.outbox.append(LogAck(execution_id, offset + len(data)))
                case Returned():
                    self._agents.returned(message)
        self._post(
            lambda batch: link.outbox.extend(
                inbound.handle(batch, agent_id, requests, self._suspicion)
            )
        )

    def disconnected(self, agent_id: UUID) -> None:
        self._agents.detach(agent_id)
        self._post(lambda batch: batch.tell(AgentLeft(agent_id)))

    def lost(self, agent_id: UUID, reason: str) -> None:
        self._agents.detach(agent_id)
        self._post(lambda batch: inbound.lose(batch, agent_id, reason), must_repeat=True)

    def known_agents(self) -> Collection[UUID]:
        """Also while the store is out of reach, when an agent is likeliest to give up."""
        return list(self._known_agents)

    def is_busy(self, agent_id: UUID) -> bool:
        return self._state is None or self._state.engine.is_busy(agent_id)

    def demands(self) -> list[Demand]:
        engine = self._state.engine if self._state and not self._is_holding else None
        served = self._agents.codebases
        waiting = dict.fromkeys(map(Berth, served), 0)
        waiting.update(engine.waiting_for_agents() if engine else {})
        return [
            Demand(berth, served[berth.codebase].image, tasks)
            for berth, tasks in waiting.items()
            if berth.codebase in served
        ]

    # One turn

    def step(self) -> None:
        """Handle all that has arrived, in one transaction."""
        # Other threads may be appending.
        inputs = self._inbox[:]
        del self._inbox[: len(inputs)]
        try:
            with self._store.transaction(self._guard) as transaction:
                if self._guard and any(item.future for item in inputs):
                    # A former leader would judge commands by a memory that the store has left.
                    transaction.begin()
                state = self._state or self._load(transaction)
                now, is_wary = self._clock(), self._suspicion.is_wary
                batch = Batch(state, self._agents, transaction, self._secrets, now, is_wary)
                settle = [_apply(item, batch) for item in inputs]
                batch.finish()
        except Exception as error:
            self._start_over(inputs, error)
            return
        self._suspicion.batch_committed()
        if self._outage and batch.changes:
            self._outage = None
            log.info("The database works again.")
        for instruction in batch.instructions:
            self._carry_out(instruction)
        self._agents.flush()
        self._alarm.ring_at(state.engine.next_deadline)
        for resolve in filter(None, settle):
            resolve()
        if batch.changes:
            for observer in self.observers:
                observer.committed(batch.changes)

    def _load(self, transaction: Transaction) -> State:
        while True:
            faults = self._suspicion.faults
            try:
                self._state = State(transaction, self._settings, self._ids, faults)
                self._known_agents = self._state.agents.keys()
                return self._state
            except BlamedError as error:
                if is_outage(error) or error.culprit in [fault.culprit for fault in faults]:
                    raise error.cause from None
                log.exception("A run cannot be loaded: %s", error)
                self._suspicion.batch_failed(error, self._clock())

    def _start_over(self, inputs: list[_Input], error: Exception) -> None:
        """The commit may or may not have held, and only the store knows which."""
        self._suspicion.batch_failed(error, self._clock())
        if not is_outage(error):
            log.exception("Dexaflow failed, and goes on from what is stored: %s", error)
        elif self._outage != (outage := str(cause_of(error))):
            log.error("%s. Nothing starts or ends until it works again.", outage.rstrip("."))
            self._outage = outage
        error = cause_of(error)
        self._state = None
        self._agents.hang_up()
        again = []
        for item in inputs:
            # After an error of ours nothing has held, and most likely another is to blame.
            item.chances = 0 if is_outage(error) else item.chances - 1
            if item.must_repeat or (item.future and item.chances > 0):
                again.append(item)
            elif item.future:
                item.future.set_exception(error)
        self._inbox[:0] = again
        self._alarm.ring_at(self._clock() + _RETRY_AFTER)
        for observer in self.observers:
            observer.failed(error)

    def _fail_unsent(self, start: Start, reason: str) -> None:
        exited = Exited(self._clock(), failure=reason)
        self._post(lambda batch: batch.tell(Reported(start.execution_id, exited)))

    def _carry_out(self, instruction: Instruction) -> None:
        match instruction:
            case Send(agent_id, message):
                self._agents.tell(agent_id, message)
            case Ask(call):
                self._agents.call(call).add_done_callback(self._answered)
            case WriteLog(log_id, message, level):
                now = self._clock()
                line = LogLine(timestamp=now, level=level, event=message, logger=OURS)
                self._write_log(LogChunk(log_id, self._ids.new(now), 0, line.encode()))

    def _answered(self, returned: Future[Returned]) -> None:
        self._post(lambda batch: batch.tell(Answered(returned.result())))

    def _write_log(self, chunk: LogChunk) -> None:
        try:
            self._logs.write(chunk)
        except OSError as error:
            log.error("Part of the log %s is lost: %s", chunk.log_id, error)
        for observer in self.observers:
            observer.logged(chunk)

    def _announce_codebases(self, batch: Batch) -> None:
        for agent_id in self._agents.links.keys() & batch.state.agents.keys():
            served = filter(self._agents.links[agent_id].serves, self._agents.codebases)
            batch.tell(AgentServes(agent_id, frozenset(() if self._is_holding else served)))

    def _post(self, apply: Callable[[Batch], None], *, must_repeat: bool = False) -> None:
        self._inbox.append(_Input(apply, must_repeat=must_repeat))
        self._alarm.ring_soon()

    def _enqueue(self, apply: Callable[[Batch], T], *, is_own: bool = False) -> Future[T]:
        if self.refusal and not is_own:
            raise self.refusal()
        future: Future[T] = Future()
        # A command that has been handed over cannot be taken back.
        future.set_running_or_notify_cancel()
        self._inbox.append(_Input(apply, future))
        self._alarm.ring_from_any_thread()
        return future


def _apply(item: _Input, batch: Batch) -> Callable[[], None] | None:
    """Returns what will give its sender the answer."""
    if item.future is None:
        item.apply(batch)
        return None
    batch.write()
    try:
        settle = _outcome(item.future, partial(item.apply, batch))
        batch.write()
    except Exception as error:
        # The command takes the blame, and not its whole run.
        item.chances = 0
        raise cause_of(error) from None
    return settle


def _outcome(future: Future[T], apply: Callable[[], T]) -> Callable[[], None]:
    try:
        return partial(future.set_result, apply())
    except StoreError:
        raise
    except UserError as refusal:
        return partial(future.set_exception, refusal)
