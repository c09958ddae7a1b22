"""The scheduler's turns: all that has arrived goes into one commit, and then takes effect."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from dexaflow.model.errors import UserError
from dexaflow.model.events import Answered, Reported
from dexaflow.model.faults import BlamedError
from dexaflow.model.ids import Ids
from dexaflow.model.instructions import Ask, Instruction, Send, WriteLog, task_starts
from dexaflow.model.logs import OURS, LogLine
from dexaflow.model.protocol import Exited, LogChunk, Returned, Start
from dexaflow.model.settings import Settings
from dexaflow.scheduler.agents import Agents
from dexaflow.scheduler.alarm import Alarm
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.containment import Containment, HopelessError, cause_of, is_outage
from dexaflow.scheduler.log_writer import LogWriter
from dexaflow.scheduler.observer import Observer
from dexaflow.scheduler.state import State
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


class Turns:
    def __init__(
        self,
        store: Store,
        logs: Logs,
        settings: Settings,
        secrets: Store | None,
        clock: Callable[[], datetime],
        ids: Ids,
        guard: Callable[[Transaction], None] | None,
    ) -> None:
        self.state: State | None = None
        """None from a failed commit until the next turn has loaded it again."""
        self.known_agents: Collection[UUID] = ()
        """Those of the last state."""
        self.agents = Agents(self._fail_unsent)
        self.observers: list[Observer] = []
        self.containment = Containment()
        self.alarm = Alarm(self.take, clock)
        self._store = store
        self._logs = LogWriter(logs)
        self._settings = settings
        self._secrets = secrets
        self._clock = clock
        self._ids = ids
        self._guard = guard
        self._inbox: list[_Input] = []
        self._outage: str | None = None
        """What the store keeps failing with, which is logged once."""
        self._life: asyncio.Timeout | None = None

    def start(self) -> None:
        with self._store.transaction() as transaction:
            self._load(transaction)
        self.alarm.start()

    @asynccontextmanager
    async def until_hopeless(self) -> AsyncIterator[None]:
        """Ends the block with the reason, if turns keep failing with nothing left to set aside."""
        life = asyncio.timeout(None)
        try:
            async with life as self._life:
                yield
        except TimeoutError:
            if life.expired():
                raise HopelessError(self.containment.last_error) from None
            raise
        finally:
            self._life = None

    def post(self, apply: Callable[[Batch], None], *, must_repeat: bool = False) -> None:
        self._inbox.append(_Input(apply, must_repeat=must_repeat))
        self.alarm.ring_soon()

    def enqueue(self, apply: Callable[[Batch], T]) -> Future[T]:
        """For any thread."""
        future: Future[T] = Future()
        # A command that has been handed over cannot be taken back.
        future.set_running_or_notify_cancel()
        self._inbox.append(_Input(apply, future))
        self.alarm.ring_from_any_thread()
        return future

    def take(self) -> None:
        """Handle all that has arrived, in one transaction."""
        # Other threads may be appending.
        inputs = self._inbox[:]
        del self._inbox[: len(inputs)]
        try:
            with self._store.transaction(self._guard) as transaction, self._logs.flushing():
                if self._guard and any(item.future for item in inputs):
                    # A former leader would judge commands by a memory that the store has left.
                    transaction.begin()
                state = self.state or self._load(transaction)
                now, is_wary = self._clock(), self.containment.is_wary
                batch = Batch(state, self.agents, transaction, self._secrets, now, is_wary)
                with batch.running_ahead():
                    settle = [_apply(item, batch) for item in inputs]
                    self._finish(batch, transaction)
        except Exception as error:
            self._start_over(inputs, error)
            return
        self.containment.batch_committed()
        if self._outage and batch.changes:
            self._outage = None
            log.info("The database works again.")
        for instruction in batch.instructions:
            self._carry_out(instruction)
        self._logs.flush()
        self.agents.flush()
        self.alarm.ring_at(state.engine.next_deadline)
        for resolve in filter(None, settle):
            resolve()
        if batch.changes:
            for observer in self.observers:
                observer.committed(batch.changes)
        self._logs.prepare([start for start, _, _ in task_starts(batch.instructions)])

    def _finish(self, batch: Batch, transaction: Transaction) -> None:
        try:
            batch.finish()
        except BlamedError as error:
            if self._guard and not is_outage(error):
                # A former leader's timers trip over what its successor has changed.
                transaction.begin()
            raise

    def _load(self, transaction: Transaction) -> State:
        while True:
            faults = self.containment.faults
            try:
                self.state = State(transaction, self._settings, self._ids, faults)
                self.known_agents = self.state.agents.keys()
                return self.state
            except BlamedError as error:
                if is_outage(error) or error.culprit in [fault.culprit for fault in faults]:
                    raise error.cause from None
                log.exception("A run cannot be loaded: %s", error)
                self.containment.batch_failed(error, self._clock())

    def _start_over(self, inputs: list[_Input], error: Exception) -> None:
        """The commit may or may not have held, and only the store knows which."""
        self.containment.batch_failed(error, self._clock(), any(item.future for item in inputs))
        if self._life and self.containment.is_hopeless:
            self._life.reschedule(0)
            self._life = None
        if not is_outage(error):
            log.exception("Dexaflow failed, and goes on from what is stored: %s", error)
        elif self._outage != (outage := str(cause_of(error))):
            log.error("%s. Nothing starts or ends until it works again.", outage.rstrip("."))
            self._outage = outage
        error = cause_of(error)
        self.state = None
        self.agents.hang_up()
        again = []
        for item in inputs:
            # After an error of ours nothing has held, and most likely another is to blame.
            item.chances = 0 if is_outage(error) else item.chances - 1
            if item.must_repeat or (item.future and item.chances > 0):
                again.append(item)
            elif item.future:
                item.future.set_exception(error)
        self._inbox[:0] = again
        self.alarm.ring_at(self._clock() + _RETRY_AFTER)
        for observer in self.observers:
            observer.failed(error)

    def _fail_unsent(self, start: Start, reason: str) -> None:
        exited = Exited(self._clock(), failure=reason)
        self.post(lambda batch: batch.tell(Reported(start.execution_id, exited)))

    def _carry_out(self, instruction: Instruction) -> None:
        match instruction:
            case Send(agent_id, message):
                self.agents.tell(agent_id, message)
            case Ask(call):
                self.agents.call(call).add_done_callback(self._answered)
            case WriteLog(log_id, message, level):
                now = self._clock()
                line = LogLine(timestamp=now, level=level, event=message, logger=OURS)
                self.write_log(LogChunk(log_id, self._ids.new(now), 0, line.encode()))

    def _answered(self, returned: Future[Returned]) -> None:
        self.post(lambda batch: batch.tell(Answered(returned.result())))

    def write_log(self, chunk: LogChunk) -> None:
        self._logs.add(chunk)
        for observer in self.observers:
            observer.logged(chunk)


def _apply(item: _Input, batch: Batch) -> Callable[[], None] | None:
    """Returns what will give its sender the answer."""
    if item.future is None:
        item.apply(batch)
        batch.keep_store_busy()
        return None
    if batch.is_wary:
        batch.write()
    try:
        settle = _outcome(item.future, partial(item.apply, batch))
        if batch.is_wary:
            batch.write()
    except Exception as error:
        # Otherwise it may have tripped over what an earlier one left to be written.
        if batch.is_wary:
            item.chances = 0
        # The command takes the blame, and not its whole run.
        raise cause_of(error) from None
    return settle


def _outcome(future: Future[T], apply: Callable[[], T]) -> Callable[[], None]:
    try:
        return partial(future.set_result, apply())
    except StoreError:
        raise
    except UserError as refusal:
        return partial(future.set_exception, refusal)
