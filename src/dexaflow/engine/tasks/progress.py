"""Moving a run on as far as it can go without a process."""

from dexaflow.engine.memory.column import Column
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.tasks import human_input, mapping, readiness, transitions, waits
from dexaflow.engine.tasks.rules import GO, WAIT
from dexaflow.model.run import TaskInstance
from dexaflow.model.states import RunState, TaskState, TriggeredBy


def settle(world: World, run: LiveRun) -> None:
    due, run.due = run.due, []
    for instance in due:
        _end_wait(world, run, instance)
    if run.record.state is not RunState.RUNNING:
        return
    while run.woken:
        # A wave is judged before any of it is changed, as in one pass of Airflow's scheduler.
        # So a result never depends on the order in which tasks were declared.
        columns, run.woken = run.woken, {}
        wave = [
            (column, instance, readiness.verdict(world, run, column, instance.map_index))
            for column in columns
            for instance in list(column.take_woken())
        ]
        for column, instance, verdict in wave:
            if verdict is WAIT or column.waiting.get(instance.map_index) is not instance:
                continue
            if verdict is not GO:
                transitions.move(world, run, instance, verdict)
            elif not column.node.expansion or mapping.fit(world, run, column, instance):
                _schedule(world, run, column, instance)


def is_early(world: World, run: LiveRun) -> bool:
    """No task starts before its run's logical date, except in a test."""
    date = run.record.logical_date
    return date is not None and date > world.now and run.record.triggered_by is not TriggeredBy.TEST


def _end_wait(world: World, run: LiveRun, instance: TaskInstance) -> None:
    if not (instance.is_current and instance.due_at and instance.due_at <= world.now):
        return
    if instance.state is TaskState.DEFERRED:
        waits.time_out(world, run, instance)
    elif instance.state is TaskState.AWAITING_INPUT:
        human_input.time_out(world, run, instance)
    else:
        transitions.end_timed_wait(world, run, instance)


def _schedule(world: World, run: LiveRun, column: Column, instance: TaskInstance) -> None:
    if run.is_held or is_early(world, run):
        return
    task = column.node.spec
    if not run.graph.version.origin.bundle and task.task_id not in run.dag.graph.nodes:
        transitions.move(world, run, instance, TaskState.REMOVED, "It is no longer in the Dag.")
        return
    instance.try_number = instance.try_number or 1
    if task.is_empty:
        transitions.move(world, run, instance, TaskState.SUCCESS)
    elif task.start_trigger:
        waits.start_from_trigger(world, run, instance, task, task.start_trigger)
    elif instance.pool in world.limits.pools:
        transitions.move(world, run, instance, TaskState.SCHEDULED)
    else:
        reason = missing_pool(instance.pool)
        world.log(instance.id, reason, "warning")
        transitions.move(world, run, instance, TaskState.SCHEDULED, reason)


def missing_pool(name: str) -> str:
    return f"Its pool {name!r} does not exist. It will start once that pool is created."
