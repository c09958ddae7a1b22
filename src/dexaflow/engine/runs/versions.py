"""Fitting a run to a version of its Dag, when it is cleared."""

from dexaflow.engine.graph import Graph
from dexaflow.engine.memory.live_run import LiveRun, fits
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import lifecycle, loading
from dexaflow.engine.tasks import creation, transitions
from dexaflow.model.states import TaskState

_NOT_BEGUN = (TaskState.NONE, TaskState.UP_FOR_RETRY)


def move_to(world: World, run: LiveRun, graph: Graph) -> LiveRun:
    """Tasks that it lacks get instances, and those that it loses are `removed`.

    The run is built anew, and the one that was passed in is no longer of use.
    """
    if run.record.version_id == graph.version.id and _has_every_task(run):
        return run
    for instance in list(run.instances()):
        if not fits(instance, graph) and instance.state is not TaskState.REMOVED:
            transitions.move(world, run, instance, TaskState.REMOVED, "It is no longer in the Dag.")
    stored, returned = run.stored(), [stray for stray in run.strays if fits(stray, graph)]
    loading.unload(world, run)

    stored.run.version_id = graph.version.id
    world.save(stored.run)
    creation.complete(world, stored, graph)
    for instance in stored.instances:
        if instance.state in _NOT_BEGUN:
            creation.refresh(instance, stored.run, graph.nodes[instance.task_id])
            if instance.state is TaskState.NONE:
                creation.restore_retries(instance, graph.nodes[instance.task_id])
            transitions.save(world, instance)
    moved = loading.load(world, stored)
    moved.callbacks = run.callbacks
    for instance in returned:
        creation.reset(world, moved, instance)
    loading.history_changed(world, moved.dag, moved)
    lifecycle.resume(world, moved)
    return moved


def _has_every_task(run: LiveRun) -> bool:
    """A person may have deleted instances."""
    return all(run.columns.values()) and all(column.instances for column in run.all_columns())
