"""A run in memory: its instances by place, and who must be woken when one of them changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from uuid import UUID

from dexaflow.engine.graph import Graph, Node
from dexaflow.engine.graph.expansions import length_of, product_of
from dexaflow.engine.memory.column import UNMAPPED, Column
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.tally import UNFINISHED, Tally, outcome
from dexaflow.model.changes import StoredRun
from dexaflow.model.dag import Origin
from dexaflow.model.run import Callback, TaskInstance, TaskKey
from dexaflow.model.spec import Expansion
from dexaflow.model.states import TaskState

_WAITING_STATES = frozenset({TaskState.NONE, TaskState.UP_FOR_RETRY, TaskState.UP_FOR_RESCHEDULE})
_UNDER_WAY = frozenset({TaskState.SCHEDULED, TaskState.QUEUED, TaskState.RUNNING})
"""A move from one of these to another means nothing to the rest of the run."""


@dataclass(eq=False)
class Past:
    """The run before this one, which stays in memory while `depends_on_past` watches it."""

    run: LiveRun | None
    watches: dict[str, list[tuple[Tally, Tally]]] = field(default_factory=dict)
    """For each waiting task, the tallies that it reads there and the tally that wakes it."""


class LiveRun:
    def __init__(
        self, stored: StoredRun, dag: LiveDag, graph: Graph, on_change: Callable[[LiveRun], None]
    ) -> None:
        """It starts with no instances. Those that its graph has no place for are set aside."""
        self.record = stored.run
        self.key = stored.run.key
        self.dag = dag
        self.graph = graph
        self.strays = [instance for instance in stored.instances if not fits(instance, graph)]
        self.regions = {region.id: region for region in stored.regions}
        self.forks = {r.forked_from_id: r for r in stored.regions if r.forked_from_id}
        """By the region that each took over from."""
        self.triggers = {trigger.try_id: trigger for trigger in stored.triggers}
        self.input_requests = {request.try_id: request for request in stored.input_requests}
        self.missed_deadlines = {late.id: late for late in stored.deadlines if late.missed}
        self.callbacks: dict[UUID, Callback] = {}
        """The unfinished ones."""

        self.columns: dict[str, dict[int, Column]] = {task_id: {} for task_id in graph.nodes}
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        """Each task's outcomes in all iterations."""
        self.deciders = Tally()
        self.unfinished = 0
        self.waiting = 0
        self._last_gates: dict[str, Tally] = defaultdict(Tally)

        self.woken: dict[Column, None] = {}
        self.due: list[TaskInstance] = []
        """Those whose timer has gone off."""
        self.past: Past | None = None
        self.followers = 0
        self.last_agent_id: UUID | None = None
        self._on_change = on_change

    @property
    def origin(self) -> Origin:
        """Deployed code is fixed for the run. Other code runs as it is now."""
        own = self.graph.version.origin
        return own if own.bundle else self.dag.version.origin

    @property
    def is_held(self) -> bool:
        """Whether its Dag lets it start no task."""
        dag = self.dag.record
        return dag.is_paused or (dag.is_stale and not self.origin.bundle)

    @property
    def is_stalled(self) -> bool:
        """Whether it is unfinished, and nothing of its own will move it on."""
        return 0 < self.unfinished == self.waiting and not self.woken

    def stored(self) -> StoredRun:
        return StoredRun(
            self.record,
            instances=[*self.instances(), *self.strays],
            regions=list(self.regions.values()),
            triggers=list(self.triggers.values()),
            input_requests=list(self.input_requests.values()),
            deadlines=list(self.missed_deadlines.values()),
        )

    # Finding.

    def all_columns(self) -> Iterator[Column]:
        for columns in self.columns.values():
            yield from columns.values()

    def instances(self) -> Iterator[TaskInstance]:
        for column in self.all_columns():
            yield from column.instances.values()

    def unfinished_instances(self) -> list[TaskInstance]:
        return [instance for column in self.all_columns() for instance in column.unfinished()]

    def column_of(self, instance: TaskInstance) -> Column:
        return self.columns[instance.task_id][instance.iteration]

    def instance_at(self, key: TaskKey) -> TaskInstance | None:
        column = self.columns.get(key.task_id, {}).get(key.iteration)
        return column.instances.get(key.map_index) if column else None

    def beside(self, column: Column, task_id: str) -> Column | None:
        """A task that is outside all loops, or in the same iteration."""
        columns = self.columns.get(task_id, {})
        return columns.get(column.iteration) or columns.get(0)

    def seen_from(self, column: Column, node: Node) -> list[Column]:
        """From inside a loop one iteration is seen, and from outside all of them."""
        columns = self.columns[node.task_id]
        if not node.shares_loop(column.node):
            return list(columns.values())
        return [columns[column.iteration]] if column.iteration in columns else []

    # Maps.

    def length(self, column: Column, expansion: Expansion | None) -> int | None:
        """How many instances an expansion gives, if what it maps over is known."""

        def output_length(task_id: str) -> int | None:
            source = self.beside(column, task_id)
            return source.output_length if source else None

        return length_of(expansion, output_length) if expansion else 1

    def paired_indexes(self, column: Column, index: int, other: Node) -> range:
        """The instances of a task in the same mapped group that belong with this one."""
        width, other_width = self._widths(column, other)
        start = index // width * other_width
        return range(start, start + other_width)

    def _widths(self, column: Column, other: Node) -> tuple[int, int]:
        """How many instances each of two tasks is taken to have for an item of their group."""
        node = column.node
        if node.shares_indexes(other):
            return 1, 1
        shared = node.shared_groups(other)
        inner = product_of(*(group.expansion for group in node.mapped_groups[shared:]))
        width = self.length(column, inner) or 1
        return width, width if len(other.mapped_groups) > shared else 1

    # Changing. Only `tasks.transitions` calls these, and it keeps the other indexes in step.

    def add_columns(self, instances: Iterable[TaskInstance]) -> None:
        """Make the columns that these instances need, and connect them to their inputs."""
        added = []
        for instance in instances:
            columns = self.columns[instance.task_id]
            if instance.iteration not in columns:
                node = self.graph.nodes[instance.task_id]
                column = Column(node, instance.iteration, instance.region_id, self._wake)
                columns[instance.iteration] = column
                added.append(column)
                self._publish(column)
        for column in added:
            self._subscribe(column)

    def drop_column(self, column: Column) -> None:
        """It must be empty, and the last iteration of its task."""
        columns = self.columns[column.node.task_id]
        del columns[column.iteration]
        column.unsubscribe()
        column.tally.stop_feeding(self.tallies[column.node.task_id])
        if column.node.is_gate:
            last_gate = self._last_gates[column.node.task_id]
            column.tally.stop_feeding(last_gate)
            if columns:
                columns[next(reversed(columns))].tally.feed(last_gate)

    def count(self, instance: TaskInstance, was: TaskState | None, now: TaskState | None) -> None:
        """An instance has changed state. With no `was` it is new, and with no `now` it is gone."""
        if was in _UNDER_WAY and now in _UNDER_WAY:
            return
        column, index = self.column_of(instance), instance.map_index
        if now is None:
            del column.instances[index]
        elif was is None:
            column.instances[index] = instance
        if instance.map_length is not None:
            column.values += (was is None) - (now is None)
        column.removed += (now is TaskState.REMOVED) - (was is TaskState.REMOVED)
        self._set_waiting(column, instance, now in _WAITING_STATES and instance.due_at is None)

        before, after = was and outcome(was), now and outcome(now)
        if before is not after:
            if after:
                column.tally.add(after)
            if before:
                column.tally.remove(before)
            self.unfinished += (after is UNFINISHED) - (before is UNFINISHED)
            self._wake_readers(column, instance)
        self._on_change(self)

    def set_map_length(self, instance: TaskInstance, length: int | None) -> None:
        self.column_of(instance).values += (length is not None) - (instance.map_length is not None)
        instance.map_length = length

    def wake_all(self) -> None:
        for column in self.all_columns():
            column.wake_all()
        self._on_change(self)

    def _wake(self, column: Column) -> None:
        self.woken[column] = None
        self._on_change(self)

    def _set_waiting(self, column: Column, instance: TaskInstance, is_waiting: bool) -> None:
        self.waiting += is_waiting - (instance.map_index in column.waiting)
        if is_waiting:
            column.waiting[instance.map_index] = instance
            column.wake(instance.map_index)
        else:
            column.waiting.pop(instance.map_index, None)

    def _wake_readers(self, column: Column, instance: TaskInstance) -> None:
        """Wake those that look at this very instance. Tallies wake the others."""
        index = instance.map_index
        for node in column.node.paired_readers:
            for reader in self.seen_from(column, node):
                if index == UNMAPPED:
                    reader.wake_all()
                    continue
                width, own_width = self._widths(reader, column.node)
                start = index // own_width * width
                for paired in (UNMAPPED, *range(start, start + width)):
                    reader.wake(paired)
        if instance.branch:
            for node in column.node.branch_targets:
                for target in self.seen_from(column, node):
                    if index == UNMAPPED:
                        target.wake_all()
                    else:
                        target.wake(index)

    def _publish(self, column: Column) -> None:
        node = column.node
        columns = self.columns[node.task_id]
        column.tally.feed(self.tallies[node.task_id])
        if node.decides_run:
            column.tally.feed(self.deciders)
        if node.is_gate:
            # What follows a loop looks only at its last gate.
            latest_first = reversed(columns.values())
            next(latest_first).tally.feed(self._last_gates[node.task_id])
            if earlier := next(latest_first, None):
                earlier.tally.stop_feeding(self._last_gates[node.task_id])

    def _subscribe(self, column: Column) -> None:
        for relation, nodes in column.node.inputs.items():
            absent = False
            for node in nodes:
                columns = self.columns[node.task_id]
                iteration = column.iteration if node.shares_loop(column.node) else 0
                if iteration in columns:
                    column.subscribe(relation, columns[iteration].tally)
                elif columns and not iteration:
                    outside = self._last_gates if node.is_gate else self.tallies
                    column.subscribe(relation, outside[node.task_id])
                else:
                    absent = True
            # Airflow waits for a task that its dates left out of the run, except beside a map.
            if absent and not any(node.expansion for node in column.node.inputs_as(relation)):
                column.inputs[relation].add(UNFINISHED)


def fits(instance: TaskInstance, graph: Graph) -> bool:
    """Whether a graph has a place for an instance, which may have been made for another version."""
    node = graph.nodes.get(instance.task_id)
    return (
        node is not None
        and (node.loop is None) == (instance.iteration == 0)
        and (node.expansion is not None or instance.map_index == UNMAPPED)
    )
