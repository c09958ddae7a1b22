"""Giving a mapped task as many instances as it has items."""

from dexaflow.engine.memory.column import UNMAPPED, Column
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.tasks import results, transitions
from dexaflow.engine.tasks.creation import most_unfinished, new_instance
from dexaflow.model.run import TaskInstance
from dexaflow.model.states import TaskState


def fit(world: World, run: LiveRun, column: Column, ready: TaskInstance) -> bool:
    """Expand a map or update it, now that an instance is ready. Says whether that may start."""
    length = run.length(column, column.node.expansion)
    if length is not None and (reason := _objection(world, run, column, length)):
        _refuse(world, run, ready, reason)
        return False
    if ready.map_index == UNMAPPED:
        _expand(world, run, column, ready, length)
        return False
    if length is not None and length != column.fitted_length:
        _resize(world, run, column, length)
    return ready.map_index in column.waiting


def _expand(
    world: World, run: LiveRun, column: Column, placeholder: TaskInstance, length: int | None
) -> None:
    if length is None:
        reason = "What it maps over has no value."
        transitions.move(world, run, placeholder, TaskState.UPSTREAM_FAILED, reason)
    elif length == 0:
        transitions.move(world, run, placeholder, TaskState.SKIPPED, "What it maps over is empty.")
    elif 0 in column.instances:
        transitions.archive(world, run, placeholder, "The task was expanded.")
    else:
        # It keeps its id, so that a page which was opened on it stays valid.
        transitions.leave(world, run, placeholder)
        placeholder.map_index = 0
        transitions.add(world, run, [placeholder])
    _resize(world, run, column, length or 0)


def _resize(world: World, run: LiveRun, column: Column, length: int) -> None:
    column.fitted_length = length
    missing = [
        new_instance(world, run.record, column.node, column.iteration, index, column.region_id)
        for index in range(length)
        if index not in column.instances
    ]
    transitions.add(world, run, missing)
    for instance in list(column.instances.values()):
        if instance.map_index >= length and instance.state is not TaskState.REMOVED:
            reason = f"The map now has only {length:,} items."
            transitions.move(world, run, instance, TaskState.REMOVED, reason)


def _objection(world: World, run: LiveRun, column: Column, length: int) -> str | None:
    added = length - len(column.instances)
    if length > (most := world.settings.max_map_length):
        rule = f"the limit is {most:,}"
    elif added > 0 and run.unfinished + added > (most := most_unfinished(world)):
        rule = f"the limit for a run is {most:,} unfinished task instances"
    else:
        return None
    return (
        f"Task {column.node.task_id!r} would map over {length:,} items, and {rule}. "
        "Raise [core] max_map_length, or map over batches."
    )


def _refuse(world: World, run: LiveRun, instance: TaskInstance, reason: str) -> None:
    # Only a try that has a number shows its log.
    instance.try_number = instance.try_number or 1
    world.log(instance.id, reason)
    results.fail(world, run, instance, reason)
