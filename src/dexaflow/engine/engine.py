"""The engine as the scheduler sees it."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar, cast
from uuid import UUID

from dexaflow.engine.automation import Automation
from dexaflow.engine.executions import agents, reports
from dexaflow.engine.executions.dispatch import dispatch
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.world import World
from dexaflow.engine.operating import clearing, explaining, marking, pools
from dexaflow.engine.runs import (
    callbacks,
    creation,
    dags,
    deadlines,
    faults,
    lifecycle,
    loading,
    removal,
)
from dexaflow.engine.tasks import human_input, progress
from dexaflow.model import commands, events
from dexaflow.model.assets import AssetKey
from dexaflow.model.changes import Changes, History, Snapshot
from dexaflow.model.codebase import AgentKind
from dexaflow.model.dag import Dag, Version
from dexaflow.model.events import Event
from dexaflow.model.faults import Fault, blaming
from dexaflow.model.ids import Ids
from dexaflow.model.instructions import Instruction
from dexaflow.model.run import Execution, RunKey, TaskInstance
from dexaflow.model.settings import Settings

T = TypeVar("T")

HANDLERS: dict[type[Event[Any]], Callable[[World, Any], Any]] = {
    events.AgentJoined: agents.agent_joined,
    events.AgentServes: agents.agent_serves,
    events.AgentLeft: agents.agent_left,
    events.AgentLost: agents.agent_lost,
    events.Reported: reports.reported,
    commands.RegisterDag: dags.register_dag,
    commands.RetireDag: dags.retire_dag,
    commands.DeleteDag: dags.delete_dag,
    commands.SetSchedulingState: dags.set_scheduling_state,
    commands.TriggerRun: creation.trigger_run,
    commands.DeleteRun: removal.delete_run,
    commands.ClearRun: clearing.clear_run,
    commands.ClearTasks: clearing.clear_tasks,
    commands.MarkRun: marking.mark_run,
    commands.MarkTasks: marking.mark_tasks,
    commands.SetRunNote: marking.set_run_note,
    commands.ForgetPartition: marking.forget_partition,
    commands.SetTaskNote: marking.set_task_note,
    commands.DeleteTasks: marking.delete_tasks,
    commands.ExplainRun: explaining.explain_run,
    commands.RequestInput: human_input.request_input,
    commands.RecordInput: human_input.record_input,
    commands.AnswerInput: human_input.answer_input,
    commands.SetPool: pools.set_pool,
    commands.DeletePool: pools.delete_pool,
}

# The end of one run can start another, which may need no process. What is left after this many
# rounds waits for the next step, so that an endless series of such runs cannot hold up the rest.
_ROUNDS = 4


class Step(NamedTuple):
    changes: Changes
    instructions: list[Instruction]
    """To be carried out once the changes are committed."""


class Engine:
    def __init__(
        self,
        settings: Settings,
        snapshot: Snapshot,
        history: History,
        ids: Ids,
        earlier_faults: Sequence[Fault] = (),
    ) -> None:
        """`earlier_faults` are the `BlamedError`s of past engines, from here or `advance`."""
        self._world = World(settings, history, ids)
        for fault in earlier_faults:
            faults.abandon(self._world, snapshot, fault)
        _restore(self._world, snapshot)
        self._automation = Automation(self._world, snapshot)

    def handle(self, event: Event[T], now: datetime) -> T:
        """What follows from the event is worked out by the next `advance`."""
        self._world.now = now
        if handler := self._automation.handlers.get(type(event)):
            return cast(T, handler(event))
        self._automation.observe(event)
        return cast(T, HANDLERS[type(event)](self._world, event))

    def advance(self, now: datetime) -> None:
        """Do all that has become possible or due, and give work to every free slot."""
        world = self._world
        world.now = now
        for _ in range(_ROUNDS):
            world.timers.fire(now)
            _settle(world)
            deadline = self.next_deadline
            if deadline is None or deadline > now:
                break
        dispatch(world)

    def take(self) -> Step:
        """Hand over what has happened. From here on, the history must show these changes."""
        world = self._world
        loading.unload_finished(world)
        step = Step(world.changes, world.instructions)
        world.changes, world.instructions = Changes(), []
        return step

    @property
    def next_deadline(self) -> datetime | None:
        """When `advance` has something to do, even if no event comes."""
        world = self._world
        return world.now if world.dirty_dags or world.dirty_runs else world.timers.next_at

    @property
    def is_idle(self) -> bool:
        world = self._world
        return not world.fleet.executions and all(
            run.record.state.finished and not run.callbacks for run in world.runs.values()
        )

    def execution(self, execution_id: UUID) -> Execution | None:
        return self._world.fleet.executions.get(execution_id)

    def codebase_of(self, execution: Execution) -> str | None:
        """An asset's watcher has no run."""
        if run := self._world.runs.get(execution.run_key):
            return run.origin.codebase
        dag = self._world.dags.get(execution.dag_id)
        return dag.version.origin.codebase if dag else None

    def is_busy(self, agent_id: UUID) -> bool:
        agent = self._world.fleet.agents.get(agent_id)
        return bool(agent and agent.processes)

    def waiting_for_agents(self) -> Mapping[AgentKind, int]:
        return self._world.ready.waiting_for_agents()

    def instance_of(self, execution_id: UUID) -> TaskInstance | None:
        """The try that an execution runs or calls back for, while that is the current one."""
        execution = self.execution(execution_id)
        found = self._world.try_of(execution) if execution else None
        return found[1] if found else None

    def is_active(self, asset: AssetKey) -> bool:
        return self._automation.registry.updatable(asset) is not None

    def dag(self, dag_id: str) -> Dag | None:
        dag = self._world.dags.get(dag_id)
        return dag.record if dag else None

    def version(self, version_id: UUID) -> Version:
        return self._world.version(version_id)


def _settle(world: World) -> None:
    dirty_dags, world.dirty_dags = world.dirty_dags, {}
    for dag in dirty_dags:
        with blaming(dag.record.dag_id):
            lifecycle.admit(world, dag)
    for run in list(world.dirty_runs):
        # What a hook did for an earlier run may have rebuilt or deleted this one.
        if run in world.dirty_runs:
            with blaming(run.key):
                progress.settle(world, run)
                del world.dirty_runs[run]
                lifecycle.conclude(world, run)


def _restore(world: World, snapshot: Snapshot) -> None:
    world.limits.pools.update((pool.name, pool) for pool in snapshot.pools)
    pools.ensure_default_pool(world)
    world.versions.update((version.id, version) for version in snapshot.versions)
    for record in snapshot.dags:
        world.dags[record.dag_id] = LiveDag(record, world.versions[record.version_id])
    for execution in snapshot.executions:
        world.fleet.add(execution)
    for stored in snapshot.runs:
        with blaming(stored.run.key):
            lifecycle.resume(world, loading.load(world, stored))
    for callback in snapshot.callbacks:
        callbacks.track(world, world.runs[RunKey(callback.dag_id, callback.run_id)], callback)
    for deadline in snapshot.deadlines:
        deadlines.watch(world, deadline)
