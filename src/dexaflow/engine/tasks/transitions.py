"""The only code that changes a try's state, or which try is current."""

from collections import deque
from collections.abc import Sequence
from datetime import datetime

from dexaflow.engine.memory.limits import EXECUTING_STATES
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.model.run import TaskInstance, Trigger
from dexaflow.model.states import FINISHED_TASK_STATES
from dexaflow.model.states import TaskState as State

# A person, a branch, a time-out or a shrinking map can end a try at any moment.
_ANY_TIME = FINISHED_TASK_STATES - {State.UPSTREAM_FAILED}
_DECIDED = {State.SCHEDULED, State.DEFERRED, State.UPSTREAM_FAILED}
_SUSPENDED = {State.UP_FOR_RESCHEDULE, State.DEFERRED, State.AWAITING_INPUT}

MOVES: dict[State, frozenset[State]] = {
    State.NONE: _ANY_TIME | _DECIDED,
    State.UP_FOR_RETRY: _ANY_TIME | _DECIDED | {State.NONE},
    State.UP_FOR_RESCHEDULE: _ANY_TIME | _DECIDED,
    State.SCHEDULED: _ANY_TIME | {State.QUEUED},
    State.QUEUED: _ANY_TIME | {State.RUNNING, State.RESTARTING, State.SCHEDULED},
    State.RUNNING: _ANY_TIME | _SUSPENDED | {State.RESTARTING},
    State.RESTARTING: _ANY_TIME,
    State.DEFERRED: _ANY_TIME | {State.SCHEDULED},
    State.AWAITING_INPUT: _ANY_TIME | {State.SCHEDULED},
} | dict.fromkeys(FINISHED_TASK_STATES, _ANY_TIME)
"""Where one try can go from each state. A retry or a clear makes a new try instead."""


def move(
    world: World,
    run: LiveRun,
    instance: TaskInstance,
    state: State,
    reason: str | None = None,
    *,
    due_at: datetime | None = None,
) -> None:
    """Put a try in a state, and stop whatever it had running for the one that it leaves."""
    was = instance.state
    assert state in MOVES[was], f"{instance.key} cannot go from {was} to {state}"
    if state not in (State.QUEUED, State.RUNNING):
        _stop_work(world, run, instance, reason or f"The task instance is now {state}.")
    if state in FINISHED_TASK_STATES:
        instance.start_date = instance.start_date or world.now
        if was in _SUSPENDED or not instance.end_date:
            instance.end_date = world.now
        instance.resumption = None
    elif state is State.SCHEDULED:
        instance.scheduled_at = world.now
    instance.state = state
    instance.state_reason = reason
    instance.due_at = due_at
    save(world, instance)
    _count(world, run, instance, was, state)


def end_timed_wait(world: World, run: LiveRun, instance: TaskInstance) -> None:
    """A retry or a poke is due, and has only its dependencies left to wait for."""
    instance.due_at = None
    save(world, instance)
    run.count(instance, instance.state, instance.state)


def queue_trigger(world: World, run: LiveRun, instance: TaskInstance) -> None:
    world.unstarted_triggers.setdefault(run.key, deque()).append(instance)


def add(world: World, run: LiveRun, instances: Sequence[TaskInstance]) -> None:
    """Make new tries current."""
    for instance in instances:
        save(world, instance)
    enter(world, run, instances)


def archive(world: World, run: LiveRun, instance: TaskInstance, reason: str) -> None:
    """Make a try part of the history. One that had begun, and not ended, counts as failed."""
    has_begun = instance.start_date or instance.state in EXECUTING_STATES
    if has_begun and not instance.state.finished:
        move(world, run, instance, State.FAILED, reason)
    _stop_work(world, run, instance, reason)
    leave(world, run, instance)
    run.input_requests.pop(instance.id, None)
    instance.is_current = False
    save(world, instance)


def save(world: World, instance: TaskInstance) -> None:
    instance.updated_at = world.now
    world.save(instance)


def enter(world: World, run: LiveRun, instances: Sequence[TaskInstance]) -> None:
    """Take tries into memory as they are."""
    run.add_columns(instances)
    for instance in instances:
        _count(world, run, instance, None, instance.state)


def leave(world: World, run: LiveRun, instance: TaskInstance) -> None:
    """Take a try out of memory as it is."""
    _count(world, run, instance, instance.state, None)


def _stop_work(world: World, run: LiveRun, instance: TaskInstance, reason: str) -> None:
    if instance.state in EXECUTING_STATES or instance.state is State.DEFERRED:
        world.stop(instance.id, reason)
    if trigger := run.triggers.pop(instance.id, None):
        world.changes.delete(trigger)


def _count(
    world: World, run: LiveRun, instance: TaskInstance, was: State | None, now: State | None
) -> None:
    """Bring every index into line with a change of state."""
    run.count(instance, was, now)
    for limit in world.limits.count(instance, was, now):
        world.ready.reopen(limit)
    if now is State.SCHEDULED:
        world.ready.add(run, instance)
    elif now is State.DEFERRED:
        queue_trigger(world, run, instance)
    if was is State.DEFERRED:
        world.timers.cancel((Trigger, instance.id))

    if now and instance.due_at:
        world.timers.set(instance.id, instance.due_at, lambda: _come_due(world, run, instance))
    elif was:
        world.timers.cancel(instance.id)


def _come_due(world: World, run: LiveRun, instance: TaskInstance) -> None:
    run.due.append(instance)
    world.mark_dirty(run)
