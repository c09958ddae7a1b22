"""Deadline alerts: a callback for a run that has not succeeded in time."""

from datetime import datetime, timedelta

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.timers import later
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks, loading
from dexaflow.model.run import Deadline, Run, RunKey
from dexaflow.model.spec import CallbackKind, DeadlineAlert, DeadlineReference
from dexaflow.model.states import RunState


def set_for(world: World, run: LiveRun) -> None:
    for place in range(len(run.graph.spec.deadlines)):
        _work_out(world, run, place)


def recover(world: World, run: LiveRun) -> None:
    """The last engine may have ended before users' code had said when a deadline is."""
    known = (*world.deadlines.get(run.key, {}).values(), *run.missed_deadlines.values())
    for place, alert in enumerate(() if run.record.clear_number else run.graph.spec.deadlines):
        is_asked = alert.is_custom or alert.interval is None
        if is_asked and all(deadline.alert != place for deadline in known):
            _work_out(world, run, place)


def set_at(world: World, run: Run, place: int, alert: DeadlineAlert, due_at: datetime) -> None:
    """Or move it there, if the run has it already."""
    if run.state is RunState.SUCCESS and run.end_date and run.end_date <= due_at:
        return
    pending = (each for each in world.deadlines.get(run.key, {}).values() if each.alert == place)
    deadline = next(pending, None) or Deadline(
        id=world.new_id(),
        dag_id=run.dag_id,
        run_id=run.run_id,
        alert=place,
        name=alert.name,
        due_at=due_at,
        created_at=world.now,
    )
    deadline.due_at = due_at
    world.save(deadline)
    watch(world, deadline)


def watch(world: World, deadline: Deadline) -> None:
    key = RunKey(deadline.dag_id, deadline.run_id)
    world.deadlines.setdefault(key, {})[deadline.id] = deadline
    world.timers.set(deadline.id, deadline.due_at, lambda: _miss(world, key, deadline), key)


def requeued(world: World, run: LiveRun) -> None:
    """A clear starts the clock again for those that count from when the run was queued."""
    alerts = dict(enumerate(run.graph.spec.deadlines))
    for deadline in list(world.deadlines.get(run.key, {}).values()):
        alert = alerts.get(deadline.alert)
        if alert and alert.reference == DeadlineReference.QUEUED_AT:
            _count_from(world, run, deadline.alert, world.now)


def met(world: World, run: LiveRun) -> None:
    """The run has succeeded. One that fails keeps its deadlines, and so misses them."""
    for deadline in list(world.deadlines.get(run.key, {}).values()):
        if deadline.due_at >= world.now:
            _stop_watching(world, run.key, deadline)
            world.changes.delete(deadline)


def forget(world: World, key: RunKey) -> None:
    for deadline in list(world.deadlines.get(key, {}).values()):
        _stop_watching(world, key, deadline)


def _stop_watching(world: World, key: RunKey, deadline: Deadline) -> None:
    world.timers.cancel(deadline.id)
    del world.deadlines[key][deadline.id]
    if not world.deadlines[key]:
        del world.deadlines[key]


def _miss(world: World, key: RunKey, deadline: Deadline) -> None:
    _stop_watching(world, key, deadline)
    deadline.missed = True
    world.save(deadline)
    run = loading.find(world, key)
    run.missed_deadlines[deadline.id] = deadline
    callbacks.owe(world, run, deadline.id, CallbackKind.DEADLINE, deadline.name)


def _work_out(world: World, run: LiveRun, place: int) -> None:
    alert = run.graph.spec.deadlines[place]
    if alert.is_custom:
        world.hooks.ask_deadline(run, place, None)
    elif reference := _reference(world, run.record, alert):
        _count_from(world, run, place, reference)


def _count_from(world: World, run: LiveRun, place: int, reference: datetime) -> None:
    alert = run.graph.spec.deadlines[place]
    if alert.interval is None:
        world.hooks.ask_deadline(run, place, reference)
    else:
        set_at(world, run.record, place, alert, later(reference, alert.interval))


def _reference(world: World, run: Run, alert: DeadlineAlert) -> datetime | None:
    match DeadlineReference(alert.reference):
        case DeadlineReference.LOGICAL_DATE:
            return run.logical_date
        case DeadlineReference.QUEUED_AT:
            return run.queued_at
        case DeadlineReference.FIXED:
            return alert.fixed_at
        case DeadlineReference.AVERAGE_RUNTIME:
            durations = [
                other.end_date - other.start_date
                for other in world.history.last_successes(run.dag_id, alert.max_runs)
                if other.start_date and other.end_date
            ]
            if not durations or len(durations) < alert.min_runs:
                return None
            return (run.queued_at or world.now) + sum(durations, timedelta()) / len(durations)
