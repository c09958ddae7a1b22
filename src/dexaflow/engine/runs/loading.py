"""Loading and unloading runs. The unfinished ones stay in memory, and those still needed."""

from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun, fits
from dexaflow.engine.memory.world import World
from dexaflow.engine.tasks import transitions
from dexaflow.model.changes import StoredRun
from dexaflow.model.errors import NotFoundError
from dexaflow.model.run import RunKey


def find(world: World, key: RunKey) -> LiveRun:
    """Any run. One that has finished is fetched, and stays until the step is taken."""
    if run := world.runs.get(key):
        return run
    world.find_dag(key.dag_id)
    if stored := world.history.stored_run(key):
        return load(world, stored)
    raise NotFoundError(f"Dag {key.dag_id!r} has no run {key.run_id!r}.")


def load(world: World, stored: StoredRun) -> LiveRun:
    """An unfinished run must also be given to `lifecycle.resume`."""
    dag = world.dags[stored.run.dag_id]
    graph = world.graph(dag, stored.run.version_id)
    run = LiveRun(stored, dag, graph, world.mark_dirty)
    world.runs[run.key] = dag.runs[run.key.run_id] = run
    if run.record.logical_date:
        dag.by_logical_date[run.record.logical_date] = run
    placed = [instance for instance in stored.instances if fits(instance, graph)]
    transitions.enter(world, run, sorted(placed, key=lambda instance: instance.iteration))
    world.leaving[run] = None
    return run


def unload(world: World, run: LiveRun) -> None:
    dag = run.dag
    stop_looking_back(world, run)
    for instance in run.unfinished_instances():
        transitions.leave(world, run, instance)
    world.ready.forget(run)
    world.timers.cancel(run.record.id)
    world.unstarted_triggers.pop(run.key, None)
    del world.runs[run.key], dag.runs[run.key.run_id]
    dag.unlist_run(run)
    if run.record.logical_date:
        del dag.by_logical_date[run.record.logical_date]
    world.dirty_runs.pop(run, None)
    world.leaving.pop(run, None)


def unload_finished(world: World) -> None:
    """Only safe once the store has every change."""
    while world.leaving:
        run, _ = world.leaving.popitem()
        is_needed = run.callbacks or run.followers or run.key in world.fleet.of_run
        if run.record.state.finished and not is_needed:
            unload(world, run)


def stop_looking_back(world: World, run: LiveRun) -> None:
    past, run.past = run.past, None
    if past is None:
        return
    del run.dag.looking_back[run]
    for watches in past.watches.values():
        for tally, watcher in watches:
            tally.stop_feeding(watcher)
    if past.run:
        past.run.followers -= 1
        if world.runs.get(past.run.key) is past.run:
            world.leaving[past.run] = None


def history_changed(world: World, dag: LiveDag, changed: LiveRun) -> None:
    """A run came, went or was rebuilt, so later ones may have another run before them."""
    date = changed.record.logical_date
    for run in list(dag.looking_back):
        if date and run.record.logical_date and run.record.logical_date > date:
            stop_looking_back(world, run)
            run.wake_all()
