"""The order of the lazy XCom sequences that tasks are reading.

A task walks a mapped task's results one offset at a time. Asking the database for each offset
would cost the square of the map's width. So would reading the list that a task is mapped over
once for each of its instances.
"""

from typing import NamedTuple
from uuid import UUID

from msgspec import Raw, ValidationError, msgpack

from dexaflow.model.changes import Changes
from dexaflow.model.dag import Dag
from dexaflow.model.run import Run, TaskInstance
from dexaflow.store import Transaction, xcoms
from dexaflow.store.xcoms import XComSource

_MOST_TASKS = 64
_MOST_LIST_BYTES = 128 * 1024 * 1024


class _List(NamedTuple):
    source: XComSource
    size: int
    items: list[Raw]


class Sequences:
    def __init__(self) -> None:
        self._by_task: dict[tuple[str, str, str], dict[XComSource, list[UUID]]] = {}
        self._lists: dict[tuple[str, str, str], _List] = {}

    def holders(self, transaction: Transaction, source: XComSource) -> list[UUID]:
        if source.include_prior_dates:
            return xcoms.holders(transaction, source)
        task = (source.dag_id, source.run_id, source.task_id)
        known = self._by_task[task] = self._by_task.pop(task, {})
        if source not in known:
            known[source] = xcoms.holders(transaction, source)
        if len(self._by_task) > _MOST_TASKS:
            del self._by_task[next(iter(self._by_task))]
        return known[source]

    def item(
        self, transaction: Transaction, source: XComSource, index: int
    ) -> tuple[int, Raw] | None:
        """A list's length and one item, by an index that wraps around. None if it has no items."""
        task = (source.dag_id, source.run_id, source.task_id)
        known = self._lists.pop(task, None)
        if not known or known.source != source:
            known = _split(transaction, source)
            while len(self._lists) >= _MOST_TASKS or self._size() > _MOST_LIST_BYTES:
                del self._lists[next(iter(self._lists))]
        self._lists[task] = known
        return (len(known.items), known.items[index % len(known.items)]) if known.items else None

    def _size(self) -> int:
        return sum(each.size for each in self._lists.values())

    def forget_task(self, instance: TaskInstance) -> None:
        self._lists.pop((instance.dag_id, instance.run_id, instance.task_id), None)
        self._by_task.pop((instance.dag_id, instance.run_id, instance.task_id), None)

    def forget_all(self) -> None:
        self._by_task.clear()
        self._lists.clear()

    def forget_changed(self, changes: Changes) -> None:
        if not (self._by_task or self._lists):
            return
        if any(isinstance(record, Dag | Run | TaskInstance) for record in changes.deleted):
            self.forget_all()
        for record in changes.saved:
            if isinstance(record, TaskInstance):
                self.forget_task(record)


def _split(transaction: Transaction, source: XComSource) -> _List:
    pushed = xcoms.latest_value(transaction, source)
    try:
        items = msgpack.decode(pushed.value, type=list[Raw]) if pushed else []
    except ValidationError:
        items = []
    # Each item is also an object of some 60 bytes.
    return _List(source, sum(len(item) + 60 for item in items), items)
