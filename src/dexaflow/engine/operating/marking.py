"""Setting the state or the note of runs and task instances by hand."""

from msgspec import structs

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.operating import clearing, selection
from dexaflow.engine.operating.selection import Place
from dexaflow.engine.runs import lifecycle, loading
from dexaflow.engine.tasks import transitions
from dexaflow.engine.tasks.rules import FAILURE
from dexaflow.model.commands import (
    DeleteTasks,
    ForgetPartition,
    MarkRun,
    MarkTasks,
    SetRunNote,
    SetTaskNote,
)
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import Run, RunKey, TaskInstance, TaskSelector
from dexaflow.model.states import RunState, RunType, TaskState
from dexaflow.model.timetable import NullTimetable

_MARKS = (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED)
_UNDER_WAY = {
    TaskState.QUEUED,
    TaskState.RUNNING,
    TaskState.DEFERRED,
    TaskState.UP_FOR_RESCHEDULE,
    TaskState.AWAITING_INPUT,
}


def mark_run(world: World, command: MarkRun) -> Run:
    run, state = loading.find(world, command.run), command.state
    if state is RunState.RUNNING:
        raise UserError("A run can be marked as success, failed or queued, but not as running.")
    if state.finished:
        reason = f"Its run was marked as {state}."
        for instance in run.unfinished_instances():
            if not run.column_of(instance).node.spec.is_teardown:
                mark = TaskState(state.value) if instance.state in _UNDER_WAY else TaskState.SKIPPED
                transitions.move(world, run, instance, mark, reason)
    has_teardowns_to_run = state.finished and run.unfinished and not run.record.state.finished
    if not has_teardowns_to_run:
        lifecycle.set_state(world, run, state)
    return run.record


def mark_tasks(world: World, command: MarkTasks) -> list[TaskInstance]:
    if command.state not in _MARKS:
        raise UserError(f"A task can be marked as {', '.join(_MARKS)}, not as {command.state}.")
    own = loading.find(world, command.run)
    selectors = _selectors(own, command)
    targets = [
        (run, instance)
        for run in _runs(world, own, command)
        for instance in _reach(run, selectors, command)
        if instance.state is not command.state
    ]
    if command.dry_run:
        return [instance for _, instance in targets]
    if not targets:
        raise ConflictError(f"Those task instances are already in the state {command.state}.")
    for run, instance in targets:
        transitions.move(world, run, instance, command.state, f"It was marked as {command.state}.")
    marked = [structs.replace(instance) for _, instance in targets]
    for run in dict.fromkeys(run for run, _ in targets):
        _clear_failures_after(world, run, selectors)
    return marked


def set_run_note(world: World, command: SetRunNote) -> Run:
    record = _record_of(world, command.run)
    record.note = command.note
    world.save(record)
    return record


def forget_partition(world: World, command: ForgetPartition) -> Run:
    record = _record_of(world, command.run)
    record.partition_key = record.partition_date = None
    world.save(record)
    return record


def _record_of(world: World, key: RunKey) -> Run:
    """Without loading the run's tasks."""
    live = world.runs.get(key)
    record = live.record if live else world.history.run(key)
    if record is None:
        raise NotFoundError(f"Dag {key.dag_id!r} has no run {key.run_id!r}.")
    return record


def set_task_note(world: World, command: SetTaskNote) -> list[TaskInstance]:
    run = loading.find(world, command.run)
    instances = selection.instances_at(selection.existing(run, command.tasks))
    for instance in instances:
        instance.note = command.note
        transitions.save(world, instance)
    return instances


def delete_tasks(world: World, command: DeleteTasks) -> list[TaskInstance]:
    run = loading.find(world, command.run)
    instances = selection.instances_at(selection.existing(run, command.tasks))
    if not run.record.state.finished:
        raise ConflictError(
            f"Run {run.key.run_id!r} is {run.record.state}, and still needs its task instances. "
            "Wait for it, or mark it failed, and then delete them."
        )
    for instance in instances:
        transitions.archive(world, run, instance, "The task instance was deleted.")
        world.changes.delete(instance)
    return instances


def _selectors(run: LiveRun, command: MarkTasks) -> list[TaskSelector]:
    if command.group_id is None:
        selection.existing(run, command.tasks)
        return list(command.tasks)
    if members := selection.group_members(run, command.group_id):
        iteration = command.iteration
        return [structs.replace(member, iteration=iteration) for member in members]
    raise NotFoundError(f"Dag {run.key.dag_id!r} has no task group {command.group_id!r}.")


def _runs(world: World, own: LiveRun, command: MarkTasks) -> list[LiveRun]:
    """The past and the future of a scheduled Dag are the runs of its schedule."""
    date, timetable = own.record.logical_date, own.dag.version.spec.timetable
    is_manual_only = isinstance(timetable, NullTimetable)
    if not (date and (command.past or command.future) and (timetable.periodic or is_manual_only)):
        return [own]
    stored = world.history.runs(
        own.key.dag_id,
        earliest=None if command.past else date,
        latest=None if command.future else date,
    )
    return [
        loading.find(world, run.key)
        for run in reversed(stored)
        if is_manual_only
        or run.key == own.key
        or run.run_type in (RunType.SCHEDULED, RunType.BACKFILL)
    ]


def _reach(run: LiveRun, selectors: list[TaskSelector], command: MarkTasks) -> list[TaskInstance]:
    places = selection.named(run, selectors)
    seeds = [Place(place.column) for place in places]
    if command.upstream:
        places += selection.relatives(run, seeds, upstream=True)
    if command.downstream:
        following = selection.relatives(run, seeds, upstream=False)
        places += [place for place in following if not place.column.node.spec.is_teardown]
    return selection.instances_at(places)


def _clear_failures_after(world: World, run: LiveRun, selectors: list[TaskSelector]) -> None:
    """What failed because of the marked tasks gets another chance."""
    seeds = [Place(place.column) for place in selection.named(run, selectors)]
    places = selection.relatives(run, seeds, upstream=False)
    places += selection.setups_and_teardowns(run, seeds + places)
    marked = {selector.task_id for selector in selectors}
    failures = [
        instance
        for instance in selection.instances_at(places)
        if instance.state in FAILURE and instance.task_id not in marked
    ]
    if failures:
        clearing.clear(world, run, failures)
        clearing.reopen(world, run)
