"""The work of one transaction."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from dexaflow.model.changes import Changes
from dexaflow.model.commands import TriggerRun
from dexaflow.model.events import Event
from dexaflow.model.faults import Culprit, blaming
from dexaflow.model.instructions import Instruction
from dexaflow.model.run import RunKey
from dexaflow.scheduler.agents import Agents
from dexaflow.scheduler.arguments import add_arguments
from dexaflow.scheduler.state import State
from dexaflow.store import Store, Transaction

T = TypeVar("T")

_ONLY_ADDING: Collection[type] = {TriggerRun}
"""A burst of these commands is written together."""
_RECORDS_TO_A_PORTION = 100


class Batch:
    """Gathers the changes of the events that arrived together, and what must follow the commit."""

    def __init__(
        self,
        state: State,
        agents: Agents,
        transaction: Transaction,
        secrets: Store | None,
        now: datetime,
        is_wary: bool = False,
    ) -> None:
        self.state = state
        self.agents = agents
        self.engine = state.engine
        self.now = now
        self.is_wary = is_wary
        self.changes: list[Changes] = []
        self.instructions: list[Instruction] = []
        self._transaction = state.history.transaction = transaction
        self._secrets = secrets
        self._unwritten = Changes()

    def tell(self, event: Event[None]) -> None:
        self.engine.handle(event, self.now)

    def command(self, command: Event[T]) -> T:
        if type(command) in _ONLY_ADDING:
            return self.engine.handle(command, self.now)
        # A command may read, and delete, runs that only the store has.
        self.write()
        answer = self.engine.handle(command, self.now)
        self.write()
        return answer

    def save(self, record: Struct) -> None:
        """Keep a record that is not the engine's."""
        self._unwritten.save(record)

    @property
    def transaction(self) -> Transaction:
        """The store, with all that has happened so far."""
        self.write()
        return self._transaction

    @contextmanager
    def secrets(self) -> Iterator[Transaction]:
        """Where the Variables and Connections are."""
        if self._secrets is None:
            yield self._transaction
        else:
            with self._secrets.transaction() as transaction:
                yield transaction

    def change_secrets(self, changes: Changes) -> None:
        with self.secrets() as secrets:
            secrets.apply(changes)
        self.changes.append(changes)

    def running_ahead(self) -> AbstractContextManager[None]:
        return nullcontext() if self.is_wary else self._transaction.running_ahead()

    def keep_store_busy(self) -> None:
        """It works on one portion of a large batch while we go through the next."""
        if self._transaction.can_run_ahead and len(self._unwritten.saved) >= _RECORDS_TO_A_PORTION:
            self.write()

    def finish(self) -> None:
        # What the engine dispatches may depend on XComs that arrived in this batch.
        self._write_own()
        if self._transaction.can_run_ahead:
            self.write()
        self.engine.advance(self.now)
        self.write()
        add_arguments(self.instructions, self.state.sequences, self._transaction)

    def write(self) -> None:
        """Hand the store all that has changed so far."""
        step = self.engine.take()
        self.instructions += step.instructions
        # Ours first: they belong to tries that the engine's changes may delete.
        self._write_own()
        self._apply(step.changes)

    def _write_own(self) -> None:
        own, self._unwritten = self._unwritten, Changes()
        self._apply(own)

    def _apply(self, changes: Changes) -> None:
        if changes:
            self._transaction.apply(changes, _watch if self.is_wary else None)
            self.state.sequences.forget_changed(changes)
            self.changes.append(changes)


def _watch(record: Struct) -> AbstractContextManager[None]:
    return blaming(_owner(record))


def _owner(record: Struct) -> Culprit | None:
    dag_id, run_id = getattr(record, "dag_id", None), getattr(record, "run_id", None)
    return RunKey(dag_id, run_id) if dag_id and run_id else dag_id
