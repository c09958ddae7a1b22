"""Deleting runs."""

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import deadlines, loading
from dexaflow.model.commands import DeleteRun
from dexaflow.model.errors import ConflictError
from dexaflow.model.states import RunState


def delete_run(world: World, command: DeleteRun) -> None:
    run = loading.find(world, command.run)
    if run.record.state is RunState.RUNNING:
        raise ConflictError(
            f"Run {run.key.run_id!r} is running. Wait for it, or mark it failed, then delete it."
        )
    discard(world, run)
    loading.history_changed(world, run.dag, run)
    world.changes.delete(run.record)
    for hook in world.hooks.run_deleted:
        hook(run)


def discard(world: World, run: LiveRun) -> None:
    """Stop all that a run has going, and drop it from memory."""
    for subject_id in (*(instance.id for instance in run.unfinished_instances()), *run.callbacks):
        world.stop(subject_id, "Its run was deleted.")
    world.unstarted_callbacks.pop(run.key, None)
    deadlines.forget(world, run.key)
    loading.unload(world, run)
