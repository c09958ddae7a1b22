"""Dags that run once for each partition of their assets."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import partial
from hashlib import sha256
from uuid import UUID

from msgspec import json

from dexaflow.engine.automation.asset_queues import AssetQueues
from dexaflow.engine.automation.asset_registry import AssetRegistry
from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.run_maker import draft_run
from dexaflow.engine.automation.runtime_calls import RuntimeCalls, backoff
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs.creation import create_run
from dexaflow.model.lineage import Arrival, AssetEvent, PartitionRun, StoredAssets
from dexaflow.model.questions import (
    MapPartitions,
    MappedPartition,
    SourcePartition,
    TargetPartition,
)
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import RunType
from dexaflow.model.timetable import PartitionedAssetTimetable, Requirement, RunInfo

_EVENTS_PER_QUESTION = 200


class Partitions:
    """An event stays queued until the runtime has said which partitions it counts towards."""

    def __init__(
        self,
        world: World,
        registry: AssetRegistry,
        queues: AssetQueues,
        runtime: RuntimeCalls,
        warnings: DagWarnings,
        stored: StoredAssets,
        wake: Callable[[str], None],
    ) -> None:
        self._world = world
        self._registry = registry
        self._queues = queues
        self._runtime = runtime
        self._warnings = warnings
        self._wake = wake
        self._last_id = stored.last_partition_run_id
        self._pending: defaultdict[str, dict[str, PartitionRun]] = defaultdict(dict)
        for partition in stored.partition_runs:
            self._pending[partition.dag_id][partition.partition_key] = partition
        self._calls: dict[str, UUID] = {}
        """Of the Dags whose question is open, or is waiting to be repeated."""
        self._failures: dict[str, int] = {}

    def map_waiting(self, dag_id: str) -> None:
        events = self._queues.waiting(dag_id, _EVENTS_PER_QUESTION)
        if dag_id in self._calls or not events:
            return
        version, by_id = self._world.dags[dag_id].version, self._registry.by_id
        assets = self._registry.assets_of(version.spec.timetable.asset_condition)
        question = MapPartitions(
            file=version.origin.file,
            dag_id=dag_id,
            sources=tuple(
                SourcePartition(by_id[it.asset_id].key, str(it.partition_key), it.partition_date)
                for it in events
            ),
            assets=tuple(by_id[asset_id].key for asset_id in sorted(assets)),
        )
        mapped, failed = partial(self._mapped, dag_id, events), partial(self._failed, dag_id)
        self._calls[dag_id] = self._runtime.ask(
            dag_id, question, list[MappedPartition], mapped, failed
        )

    def dag_changed(self, spec: DagSpec) -> None:
        """What other mappers gathered says nothing of the present partitions."""
        self._stop_asking(spec.dag_id)
        if pending := self._pending.get(spec.dag_id):
            digest = _digest(spec)
            for partition in [it for it in pending.values() if it.mappers_digest != digest]:
                self._world.changes.delete(pending.pop(partition.partition_key))

    def forget(self, dag_id: str) -> None:
        self._stop_asking(dag_id)
        self._pending.pop(dag_id, None)

    def _stop_asking(self, dag_id: str) -> None:
        self._runtime.cancel(self._calls.pop(dag_id, None))
        self._world.timers.cancel((Partitions, dag_id))

    def _ask_again(self, dag_id: str) -> None:
        self._stop_asking(dag_id)
        self._wake(dag_id)

    def _failed(self, dag_id: str, error: str) -> None:
        self._failures[dag_id] = failures = self._failures.get(dag_id, 0) + 1
        message = f"The partition mappers did not answer.\n{error}"
        self._warnings.set(dag_id, WarningKind.PARTITION, message)
        retry_at = self._world.now + backoff(failures)
        ask = partial(self._ask_again, dag_id)
        self._world.timers.set((Partitions, dag_id), retry_at, ask, of=dag_id)

    def _mapped(
        self, dag_id: str, events: list[AssetEvent], answers: list[MappedPartition]
    ) -> None:
        self._failures.pop(dag_id, None)
        spec = self._world.dags[dag_id].version.spec
        still_owed = {event.id for event in self._queues.waiting(dag_id, len(events))}
        touched: dict[int, PartitionRun] = {}
        for event, answer in zip(events, answers, strict=True):
            if event.id not in still_owed:
                continue
            self._queues.dequeue(dag_id, [event])
            for target in answer.targets:
                partition = self._gather(spec, event, target)
                touched[partition.id] = partition
                if not _batches(spec):
                    self._run_if_complete(spec, touched.pop(partition.id))
        for partition in touched.values():
            self._run_if_complete(spec, partition)
        problems = dict.fromkeys(problem for answer in answers for problem in _problems(answer))
        self._warnings.set(dag_id, WarningKind.PARTITION, "\n".join(problems) or None)
        self._ask_again(dag_id)

    def _gather(self, spec: DagSpec, event: AssetEvent, target: TargetPartition) -> PartitionRun:
        now, pending = self._world.now, self._pending[spec.dag_id]
        if not (partition := pending.get(target.key)):
            self._last_id += 1
            partition = pending[target.key] = PartitionRun(
                id=self._last_id,
                dag_id=spec.dag_id,
                partition_key=target.key,
                mappers_digest=_digest(spec),
                created_at=now,
                updated_at=now,
            )
        if target.carried_date:
            agrees = partition.partition_date in (None, target.carried_date)
            partition.partition_date = target.carried_date if agrees else None
        partition.requirements = list(target.requirements)
        partition.arrivals.append(Arrival(event.id, event.asset_id, str(event.partition_key)))
        partition.updated_at = now
        self._world.save(partition)
        return partition

    def _run_if_complete(self, spec: DagSpec, partition: PartitionRun) -> None:
        arrived: dict[int, Requirement] = {}
        met = set()
        for requirement in partition.requirements:
            asset_id = self._registry.by_key[requirement.asset].id
            if received := partition.received(asset_id):
                arrived[asset_id] = requirement
                if requirement.counted(received) >= requirement.count:
                    met.add(asset_id)
        condition = spec.timetable.asset_condition
        if not (condition and self._registry.is_met(condition, met)):
            return
        date = _partition_date(partition, list(arrived.values()))
        info = RunInfo(self._world.now, None, partition.partition_key, date)
        draft = draft_run(self._world, self._world.dags[spec.dag_id], RunType.ASSET_TRIGGERED, info)
        run = create_run(self._world, draft).record
        events = self._world.history.asset_events([it.event_id for it in partition.arrivals])
        self._queues.record_consumption(run, list(events))
        partition.run_id = run.run_id
        del self._pending[spec.dag_id][partition.partition_key]


def _batches(spec: DagSpec) -> bool:
    return isinstance(spec.timetable, PartitionedAssetTimetable) and spec.timetable.batch_events


def _digest(spec: DagSpec) -> str:
    if not isinstance(spec.timetable, PartitionedAssetTimetable):
        return ""
    mappers = [mapper.data for mapper in spec.timetable.mappers]
    return sha256(json.encode(mappers, order="sorted")).hexdigest()


def _partition_date(partition: PartitionRun, arrived: list[Requirement]) -> datetime | None:
    """What the mappers read from the key if they agree, or else what the producers passed on."""
    dates = {requirement.date for requirement in arrived if requirement.date}
    if not dates:
        return partition.partition_date
    return dates.pop() if len(dates) == 1 else None


def _problems(answer: MappedPartition) -> list[str]:
    if answer.error:
        return [answer.error]
    return [
        f"The partition {target.key!r} can never have what it needs from the asset "
        f"{need.asset.name!r}: its mapper failed, or waits for more keys than its window has."
        for target in answer.targets
        for need in target.requirements
        if need.failed or (need.keys is not None and need.count > len(need.keys))
    ]
