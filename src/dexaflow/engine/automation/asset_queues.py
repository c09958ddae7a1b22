"""Asset events, queued for each Dag that is scheduled on them until a run consumes them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import islice
from typing import Any

from dexaflow.engine.automation.asset_registry import AssetRegistry
from dexaflow.engine.automation.outlets import Update
from dexaflow.engine.memory.world import World
from dexaflow.model.assets import Asset, AssetAlias, links_of
from dexaflow.model.lineage import (
    AliasEvent,
    AliasRecord,
    AssetEvent,
    AssetRecord,
    ConsumedEvent,
    DropQueuedEvents,
    QueuedEvent,
    StoredAssets,
)
from dexaflow.model.listeners import AssetNews, EventEmitted
from dexaflow.model.run import Run, RunKey, TaskInstance
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import RunType, SchedulingState


class _Queue:
    """One Dag's queued events, oldest first."""

    def __init__(self) -> None:
        self.entries: dict[int, tuple[QueuedEvent, AssetEvent]] = {}
        self.assets: Counter[int] = Counter()
        self.has_backlog = False
        """Whether it holds the events that came while the Dag was not listening."""

    def add(self, entry: QueuedEvent, event: AssetEvent) -> None:
        self.entries[event.id] = entry, event
        self.assets[event.asset_id] += 1

    def remove(self, event: AssetEvent) -> QueuedEvent:
        self.assets -= Counter([event.asset_id])
        return self.entries.pop(event.id)[0]


class AssetQueues:
    def __init__(
        self,
        world: World,
        registry: AssetRegistry,
        stored: StoredAssets,
        wake: Callable[[str], None],
        tell: Callable[[AssetNews], None],
    ) -> None:
        self._world = world
        self._registry = registry
        self._wake = wake
        self._tell = tell
        self._last_event_id = stored.last_event_id
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)
        for entry, event in stored.queued:
            self._queues[entry.dag_id].add(entry, event)
        self._triggering: dict[RunKey, list[dict[str, Any]]] = {}

    def publish(self, update: Update, source: tuple[Run, TaskInstance] | None = None) -> AssetEvent:
        self._last_event_id += 1
        event = AssetEvent(
            id=self._last_event_id,
            asset_id=update.asset.id,
            timestamp=self._world.now,
            extra=update.extra,
            partition_key=update.partition_key,
            source_aliases=update.aliases,
        )
        if source:
            _note_source(event, *source)
        self._world.save(event)
        aliases = [self._registry.aliases[name] for name in update.aliases]
        for alias in aliases:
            self._world.save(AliasEvent(alias.id, event.id))
        self._tell(_as_news(event, update.asset, aliases))
        for dag_id in self._registry.listeners(update.asset, update.aliases):
            dag = self._world.dags[dag_id]
            is_listening = dag.record.scheduling_state is SchedulingState.ACTIVE
            if is_listening and _suits(event, dag.version.spec):
                self._enqueue(dag_id, event)
                self._wake(dag_id)
        return event

    def waiting(self, dag_id: str, limit: int | None = None) -> list[AssetEvent]:
        return [event for _, event in islice(self._queues[dag_id].entries.values(), limit)]

    def is_ready(self, spec: DagSpec) -> bool:
        """Whether the events that wait for this Dag meet its condition."""
        queue, condition = self._queues.get(spec.dag_id), spec.timetable.asset_condition
        if not (queue and queue.entries and condition):
            return False
        if not self._registry.is_met(condition, queue.assets):
            return False
        if spec.catchup and not queue.has_backlog:
            self._add_backlog(spec, queue)
        return True

    def dequeue(self, dag_id: str, events: Iterable[AssetEvent]) -> None:
        for event in events:
            self._world.changes.delete(self._queues[dag_id].remove(event))

    def hand_over(self, run: Run, events: list[AssetEvent]) -> None:
        self.dequeue(run.dag_id, events)
        self.record_consumption(run, events)

    def record_consumption(self, run: Run, events: list[AssetEvent]) -> None:
        for event in events:
            self._world.save(ConsumedEvent(run.dag_id, run.run_id, event.id))
        if events:
            self._triggering[run.key] = list(map(self._reference, events))

    def triggering_events(self, run: Run) -> list[dict[str, Any]]:
        """In the SDK's form."""
        if (known := self._triggering.get(run.key)) is not None:
            return known
        timetable = self._world.version(run.version_id).spec.timetable
        if timetable.asset_condition is None and run.run_type is not RunType.ASSET_TRIGGERED:
            return []
        events = list(map(self._reference, self._world.history.consumed_events(run.key)))
        if not run.state.finished:
            self._triggering[run.key] = events
        return events

    def run_left(self, key: RunKey) -> None:
        """Not at once: its callback may need them in this step, before the history has them."""

        def drop() -> None:
            self._triggering.pop(key, None)

        if key in self._triggering:
            self._world.timers.set((AssetQueues, key), self._world.now + timedelta(seconds=1), drop)

    def dag_changed(self, spec: DagSpec) -> None:
        """Drop what the Dag no longer waits for."""
        if queue := self._queues.get(spec.dag_id):
            queue.has_backlog = False
            wanted = self._registry.assets_of(spec.timetable.asset_condition)
            events = self.waiting(spec.dag_id)
            stale = [it for it in events if it.asset_id not in wanted or not _suits(it, spec)]
            self.dequeue(spec.dag_id, stale)

    def forget(self, dag_id: str) -> None:
        self._queues.pop(dag_id, None)
        self._triggering = {k: v for k, v in self._triggering.items() if k.dag_id != dag_id}

    def drop(self, command: DropQueuedEvents) -> int:
        count = 0
        for dag_id, queue in self._queues.items():
            dropped = [
                event
                for entry, event in queue.entries.values()
                if command.dag_id in (None, dag_id)
                and command.asset_id in (None, event.asset_id)
                and (command.before is None or entry.created_at < command.before)
            ]
            self.dequeue(dag_id, dropped)
            count += len(dropped)
        return count

    def _enqueue(self, dag_id: str, event: AssetEvent) -> None:
        entry = QueuedEvent(
            dag_id=dag_id, event_id=event.id, asset_id=event.asset_id, created_at=self._world.now
        )
        self._queues[dag_id].add(entry, event)
        self._world.save(entry)

    def _add_backlog(self, spec: DagSpec, queue: _Queue) -> None:
        """The flag is only cleared by commands, whose changes the history has by now."""
        links = list(links_of(spec.timetable.asset_condition))
        assets = [self._registry.by_key[it.key].id for it in links if isinstance(it, Asset)]
        aliases = [self._registry.alias(it.name).id for it in links if isinstance(it, AssetAlias)]
        for event in self._world.history.unconsumed_events(spec.dag_id, assets, aliases):
            if event.id not in queue.entries:
                self._enqueue(spec.dag_id, event)
        queue.entries = dict(sorted(queue.entries.items()))
        queue.has_backlog = True

    def _reference(self, event: AssetEvent) -> dict[str, Any]:
        asset = self._registry.by_id[event.asset_id]
        return {
            **event.reference(),
            "asset": {"name": asset.name, "uri": asset.uri, "extra": asset.extra},
            "source_aliases": [{"name": name} for name in event.source_aliases],
        }


def _suits(event: AssetEvent, spec: DagSpec) -> bool:
    """An event with a partition key is for partitioned Dags alone, and they take no others."""
    return (event.partition_key is not None) == spec.timetable.partitioned


def _as_news(event: AssetEvent, asset: AssetRecord, aliases: list[AliasRecord]) -> EventEmitted:
    return EventEmitted(
        asset=Asset(asset.name, asset.uri, asset.group, asset.extra),
        extra=event.extra,
        source_dag_id=event.source_dag_id,
        source_task_id=event.source_task_id,
        source_run_id=event.source_run_id,
        source_map_index=event.source_map_index,
        source_aliases=tuple(AssetAlias(alias.name, alias.group) for alias in aliases),
        partition_key=event.partition_key,
        partition_date=event.partition_date,
    )


def _note_source(event: AssetEvent, run: Run, instance: TaskInstance) -> None:
    event.source_dag_id, event.source_run_id = run.key
    event.source_task_id, event.source_map_index = instance.task_id, instance.map_index
    event.source_try_id = instance.id
    if event.partition_key in (None, run.partition_key):
        event.partition_key, event.partition_date = run.partition_key, run.partition_date
