"""The instances of one task in one run, or in one iteration of its loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from uuid import UUID

from dexaflow.engine.graph import Node, Relation
from dexaflow.engine.memory.tally import UNFINISHED, Tally
from dexaflow.model.run import TaskInstance

UNMAPPED = -1
"""The index of a plain task's instance, and of the placeholder of a map that has not expanded."""


class Column:
    def __init__(
        self, node: Node, iteration: int, region_id: UUID | None, on_wake: Callable[[Column], None]
    ) -> None:
        self.node = node
        self.iteration = iteration
        self.region_id = region_id
        self.instances: dict[int, TaskInstance] = {}
        self.waiting: dict[int, TaskInstance] = {}
        """Those that have only their dependencies left to wait for."""
        self.tally = Tally()
        self.inputs = {relation: Tally(self.wake_all) for relation in node.inputs}
        self.values = 0
        """How many instances have a return value."""
        self.removed = 0
        self.fitted_length: int | None = None
        """The length of the map when the instances were last made to match it."""

        self._on_wake = on_wake
        self._woken: set[int] | None = set()
        self._subscriptions: list[tuple[Tally, Tally]] = []

    @property
    def placeholder(self) -> TaskInstance | None:
        return self.instances.get(UNMAPPED) if self.node.expansion else None

    @property
    def output_length(self) -> int | None:
        """How many items it gives to a task that maps over it, once that is known."""
        if self.node.spec.expansion is not None:
            return None if UNFINISHED in self.tally.outcomes else self.values
        # As on Airflow, a task that is mapped only by its group has no length.
        instance = None if self.node.expansion else self.instances.get(UNMAPPED)
        return instance.map_length if instance else None

    def unfinished(self) -> list[TaskInstance]:
        if UNFINISHED not in self.tally.outcomes:
            return []
        return [instance for instance in self.instances.values() if not instance.state.finished]

    def subscribe(self, relation: Relation, source: Tally) -> None:
        source.feed(self.inputs[relation])
        self._subscriptions.append((source, self.inputs[relation]))

    def unsubscribe(self) -> None:
        for source, tally in self._subscriptions:
            source.stop_feeding(tally)
        self._subscriptions.clear()

    def wake(self, index: int) -> None:
        """Have this instance's dependencies looked at again."""
        if index in self.waiting and self._woken is not None:
            self._woken.add(index)
            self._on_wake(self)

    def wake_all(self) -> None:
        if self.waiting:
            self._woken = None
            self._on_wake(self)

    def take_woken(self) -> Iterator[TaskInstance]:
        woken, self._woken = self._woken, set()
        indexes = sorted(self.waiting if woken is None else woken)
        return (self.waiting[index] for index in indexes if index in self.waiting)
