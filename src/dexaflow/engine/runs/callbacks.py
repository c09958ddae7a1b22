"""Calls to users' code that no task process will make."""

from collections import deque
from uuid import UUID

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.model.run import Callback, TaskInstance
from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import RunState


def owe_task(
    world: World, run: LiveRun, instance: TaskInstance, kind: CallbackKind, reason: str | None
) -> None:
    if kind in run.graph.nodes[instance.task_id].spec.callbacks:
        callback = owe(world, run, world.new_id(), kind, reason)
        callback.try_id, callback.try_number = instance.id, instance.try_number
        callback.task = instance.key


def owe_run(
    world: World, run: LiveRun, kind: CallbackKind, reason: str, context: TaskInstance | None = None
) -> None:
    if kind in run.graph.spec.callbacks:
        owe(world, run, world.new_id(), kind, reason).task = context.key if context else None


def owe(
    world: World, run: LiveRun, callback_id: UUID, kind: CallbackKind, reason: str | None
) -> Callback:
    callback = Callback(
        id=callback_id,
        dag_id=run.key.dag_id,
        run_id=run.key.run_id,
        kind=kind,
        reason=reason,
        created_at=world.now,
    )
    world.save(callback)
    track(world, run, callback)
    return callback


def track(world: World, run: LiveRun, callback: Callback) -> None:
    run.callbacks[callback.id] = callback
    if callback.state is RunState.QUEUED:
        world.unstarted_callbacks.setdefault(run.key, deque()).append(callback)


def finish(world: World, run: LiveRun, callback: Callback, failure: str | None) -> None:
    del run.callbacks[callback.id]
    callback.state = RunState.FAILED if failure else RunState.SUCCESS
    world.save(callback)
    if failure:
        world.log(callback.id, failure)
