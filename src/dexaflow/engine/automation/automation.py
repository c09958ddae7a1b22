"""Connects the parts of this package to each other, and to the engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dexaflow.engine.automation import pausing
from dexaflow.engine.automation.alerts import Alerts
from dexaflow.engine.automation.asset_queues import AssetQueues
from dexaflow.engine.automation.asset_registry import AssetRegistry
from dexaflow.engine.automation.backfills import Backfills
from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.deadline_times import DeadlineTimes
from dexaflow.engine.automation.intervals import Intervals
from dexaflow.engine.automation.listeners import Listeners
from dexaflow.engine.automation.outlets import Update, updates_of
from dexaflow.engine.automation.partitions import Partitions
from dexaflow.engine.automation.plans import Plans, info_of
from dexaflow.engine.automation.run_maker import RunMaker
from dexaflow.engine.automation.runtime_calls import RuntimeCalls
from dexaflow.engine.automation.watchers import Watchers
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.timers import AT_ONCE
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import deadlines
from dexaflow.engine.runs.adoption import adopt_run
from dexaflow.model.backfill import CancelBackfill, CreateBackfill, PauseBackfill, PreviewBackfill
from dexaflow.model.changes import Snapshot
from dexaflow.model.errors import NotFoundError
from dexaflow.model.events import AgentLost, AgentServes, Answered, Event, Reported
from dexaflow.model.history import AdoptRun, ResumeSchedule
from dexaflow.model.lineage import AssetEvent, DropQueuedEvents, PostAssetEvent
from dexaflow.model.run import TaskInstance
from dexaflow.model.sdk.writes import SucceedTask
from dexaflow.model.timetable import PartitionedAssetTimetable


class Automation:
    def __init__(self, world: World, snapshot: Snapshot) -> None:
        self._world = world
        self._is_on = world.settings.use_job_schedule
        wake, stored = self._wake, snapshot.assets
        self._warnings = warnings = DagWarnings(world, snapshot.warnings)
        runtime = RuntimeCalls(world)
        self._listeners = listeners = Listeners(world, runtime, warnings)
        self.registry = registry = AssetRegistry(world, warnings, stored, listeners.tell)
        self._queues = queues = AssetQueues(world, registry, stored, wake, listeners.tell)
        self._partitions = Partitions(world, registry, queues, runtime, warnings, stored, wake)
        self._watchers = Watchers(world, registry, queues, warnings)
        self._plans = Plans(world, runtime, warnings, wake)
        self._run_maker = RunMaker(world, self._plans, queues, wake)
        self._backfills = backfills = Backfills(world, snapshot.backfills, wake)
        self._alerts = Alerts(world, runtime, warnings, snapshot.alerts)
        intervals = Intervals(world, runtime, warnings)

        self.handlers: dict[type[Event[Any]], Callable[[Any], Any]] = {
            Answered: lambda event: runtime.returned(event.returned),
            AdoptRun: partial(adopt_run, world),
            ResumeSchedule: self._resume_schedule,
            PostAssetEvent: self._post_event,
            DropQueuedEvents: queues.drop,
            PreviewBackfill: backfills.preview,
            CreateBackfill: backfills.create,
            PauseBackfill: backfills.pause,
            CancelBackfill: backfills.cancel,
        }
        hooks = world.hooks
        hooks.dag_changed.append(self._dag_changed)
        hooks.dag_deleted.append(self._dag_deleted)
        hooks.run_ended.append(self._run_left)
        hooks.run_failed.append(self._run_failed)
        hooks.run_deleted += [self._run_left, self._plans.run_deleted]
        hooks.try_succeeded.append(self._try_succeeded)
        hooks.holds_start += [backfills.holds, intervals.holds]
        hooks.ask_deadline = DeadlineTimes(world, runtime, warnings).ask
        hooks.consumed_asset_events = queues.triggering_events
        hooks.ignores_past = backfills.is_first_run

        for dag in world.dags.values():
            self._listen(dag)
            self._wake(dag.record.dag_id)
        for run in world.runs.values():
            deadlines.recover(world, run)
        self._watchers.review()

    def observe(self, event: Event[Any]) -> None:
        """Called with each event that is not for this package, before the engine handles it."""
        if isinstance(event, Reported):
            execution = self._world.fleet.executions.get(event.execution_id)
            if execution and execution.is_watcher:
                self._watchers.reported(execution, event)
        elif isinstance(event, AgentServes | AgentLost):
            self._watchers.check_soon()

    def _wake(self, dag_id: str) -> None:
        turn = partial(self._take_turn, dag_id)
        self._world.timers.set((Automation, dag_id), AT_ONCE, turn, of=dag_id)

    def _take_turn(self, dag_id: str) -> None:
        if not (dag := self._world.dags.get(dag_id)):
            return
        self._backfills.feed(dag)
        if not self._backfills.is_under_way(dag_id):
            pausing.pause_if_drained(self._world, dag)
        if not (self._is_on and dag.record.is_active):
            return
        if isinstance(dag.version.spec.timetable, PartitionedAssetTimetable):
            self._partitions.map_waiting(dag_id)
        else:
            self._run_maker.make_runs(dag)

    def _listen(self, dag: LiveDag) -> None:
        """A Dag whose file is broken goes on gathering events, for when it is mended."""
        if self._is_on:
            dag_id = dag.record.dag_id
            self._listeners.declare(dag)
            self.registry.listen(dag_id, dag.version.spec.timetable.asset_condition)
            self._watchers.declare(dag_id, None if dag.record.is_stale else dag)

    def _dag_changed(self, dag: LiveDag) -> None:
        dag_id, spec = dag.record.dag_id, dag.version.spec
        self._listen(dag)
        self.registry.declare(dag_id, None if dag.record.is_stale else spec)
        if not dag.record.is_stale:
            self._queues.dag_changed(spec)
        self._partitions.dag_changed(spec)
        for kind in (WarningKind.WATCHER, WarningKind.DEADLINE):
            self._warnings.set(dag_id, kind, None)
        if not dag.record.is_paused:
            self._warnings.set(dag_id, WarningKind.FAULT, None)
        self._watchers.review()
        if dag.record.is_stale:
            self._plans.forget(dag_id)
            self._warnings.forget(dag_id)
        elif self._is_on:
            self._plans.replan(dag_id)
        self._wake(dag_id)

    def _dag_deleted(self, dag: LiveDag) -> None:
        dag_id = dag.record.dag_id
        self.registry.declare(dag_id, None)
        self.registry.listen(dag_id, None)
        self._watchers.declare(dag_id, None)
        self._watchers.review()
        parts = (self._queues, self._partitions, self._plans, self._backfills, self._alerts)
        for part in (*parts, self._listeners, self._warnings):
            part.forget(dag_id)

    def _run_left(self, run: LiveRun) -> None:
        self._queues.run_left(run.key)
        self._wake(run.key.dag_id)

    def _run_failed(self, run: LiveRun, reason: str) -> None:
        if self._is_on:
            self._alerts.run_failed(run)
        if reason == "task_failure":
            pausing.pause_if_failing(self._world, run.dag)

    def _try_succeeded(self, run: LiveRun, instance: TaskInstance, result: SucceedTask) -> None:
        if result.task_outlets:
            for update in updates_of(result, self.registry):
                self._queues.publish(update, (run.record, instance))

    def _resume_schedule(self, command: ResumeSchedule) -> None:
        run = command.run
        dag = self._world.find_dag(run.dag_id)
        if (last := dag.record.last_scheduled) and last.run_after >= run.run_after:
            return
        dag.record.last_scheduled = info_of(run)
        self._world.save(dag.record)
        self._dag_changed(dag)

    def _post_event(self, command: PostAssetEvent) -> AssetEvent:
        if not (asset := self.registry.by_id.get(command.asset_id)):
            raise NotFoundError(f"There is no asset with the id {command.asset_id}.")
        return self._queues.publish(Update(asset, command.extra, command.partition_key))
