"""Deadline alerts: a callback for a run that has not succeeded in time."""

from datetime import datetime, timedelta

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.timers import later
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks, loading
from dexaflow.model.run import Deadline, Run, RunKey
from dexaflow.model.spec import CallbackKind, DeadlineAlert, DeadlineReference


def set_for(world: World, run: LiveRun) -> None:
    for place, alert in enumerate(run.graph.spec.deadlines):
        if reference := _reference(world, run.record, alert):
            deadline = Deadline(
                id=world.new_id(),
                dag_id=run.key.dag_id,
                run_id=run.key.run_id,
                alert=place,
                name=alert.name,
                due_at=later(reference, alert.interval),
                created_at=world.now,
            )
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
        if alert and alert.reference is DeadlineReference.QUEUED_AT:
            deadline.due_at = later(world.now, alert.interval)
            world.save(deadline)
            watch(world, deadline)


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


def _reference(world: World, run: Run, alert: DeadlineAlert) -> datetime | None:
    match alert.reference:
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
            return world.now + sum(durations, timedelta()) / len(durations)
