"""The order of the lazy XCom sequences that tasks are reading.

A task walks a mapped task's results one offset at a time. Asking the database for each offset
would cost the square of the map's width.
"""

from uuid import UUID

from dexaflow.model.changes import Changes
from dexaflow.model.dag import Dag
from dexaflow.model.run import Run, TaskInstance
from dexaflow.store import Transaction, xcoms
from dexaflow.store.xcoms import XComSource

_MOST_TASKS = 64


class Sequences:
    def __init__(self) -> None:
        self._by_task: dict[tuple[str, str, str], dict[XComSource, list[UUID]]] = {}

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

    def forget_task(self, instance: TaskInstance) -> None:
        self._by_task.pop((instance.dag_id, instance.run_id, instance.task_id), None)

    def forget_all(self) -> None:
        self._by_task.clear()

    def forget_changed(self, changes: Changes) -> None:
        if not self._by_task:
            return
        if any(isinstance(record, Dag | Run | TaskInstance) for record in changes.deleted):
            self.forget_all()
        for record in changes.saved:
            if isinstance(record, TaskInstance):
                self.forget_task(record)
