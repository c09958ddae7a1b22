"""Tries that give up their slot to wait: for a time, for a trigger or for a person."""

from datetime import UTC, datetime, timedelta
from functools import partial
from sys import intern
from typing import Any

from msgspec import msgpack

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.timers import later
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks
from dexaflow.engine.tasks import results, transitions
from dexaflow.model.protocol import TriggerFired
from dexaflow.model.run import Resumption, TaskInstance, Trigger
from dexaflow.model.sdk.writes import DeferTask, RescheduleTask
from dexaflow.model.spec import CallbackKind, StartTrigger, TaskSpec
from dexaflow.model.states import TaskState

# The SDK raises in the task when it is resumed at this method, so retries and callbacks follow.
_FAIL_METHOD = "__fail__"

_CLOCK_TRIGGER = "airflow.providers.standard.triggers.temporal.DateTimeTrigger"
_HEAD_START = timedelta(seconds=15)
_LATEST_TIMESTAMP = 2**37


def reschedule(world: World, run: LiveRun, instance: TaskInstance, result: RescheduleTask) -> None:
    instance.end_date = result.end_date
    instance.reschedule_count += 1
    instance.first_poke_at = instance.first_poke_at or world.now
    instance.resumption = None
    # The next poke starts without this one's XComs.
    instance.branch = None
    run.set_map_length(instance, None)
    due_at = result.reschedule_date
    transitions.move(world, run, instance, TaskState.UP_FOR_RESCHEDULE, due_at=due_at)


def defer(world: World, run: LiveRun, instance: TaskInstance, result: DeferTask) -> None:
    instance.resumption = Resumption(intern(result.next_method), result.next_kwargs or {})
    due_at = time_out_at(world, result.trigger_timeout)
    transitions.move(world, run, instance, TaskState.DEFERRED, due_at=due_at)
    trigger = run.triggers[instance.id] = Trigger(
        try_id=instance.id,
        classpath=intern(result.classpath),
        kwargs=msgpack.encode(result.trigger_kwargs or {}),
        created_at=world.now,
    )
    world.save(trigger)
    if moment := _far_moment(world, trigger):
        world.log(instance.id, f"Waiting until {moment.isoformat()}.", "info")


def sleeps_first(world: World, run: LiveRun, instance: TaskInstance, trigger: Trigger) -> bool:
    """A trigger that only watches the clock is started shortly before its time."""
    if moment := _far_moment(world, trigger):
        start = partial(transitions.queue_trigger, world, run, instance)
        world.timers.set((Trigger, instance.id), moment - _HEAD_START, start)
    return moment is not None


def _far_moment(world: World, trigger: Trigger) -> datetime | None:
    match trigger.classpath == _CLOCK_TRIGGER and msgpack.decode(trigger.kwargs).get("moment"):
        case {"__data__": {"timestamp": float(seconds)}} if 0 < seconds < _LATEST_TIMESTAMP:
            moment = datetime.fromtimestamp(seconds, UTC)
            return moment if moment - _HEAD_START > world.now else None
    return None


def start_from_trigger(
    world: World, run: LiveRun, instance: TaskInstance, task: TaskSpec, start: StartTrigger
) -> None:
    """Defer a try that has had no process."""
    instance.start_date = world.now
    timeouts = [t for t in (start.timeout, task.execution_timeout) if t is not None]
    deferral = DeferTask(
        classpath=start.classpath,
        trigger_kwargs=start.kwargs,
        trigger_timeout=min(timeouts, default=None),
        next_method=start.next_method,
        next_kwargs=start.next_kwargs,
    )
    defer(world, run, instance, deferral)


def time_out_at(world: World, timeout: timedelta | None) -> datetime | None:
    return None if timeout is None else later(world.now, timeout)


def fire(world: World, run: LiveRun, instance: TaskInstance, fired: TriggerFired) -> None:
    if fired.ends_task_as is None:
        resume(world, run, instance, fired.payload)
    elif fired.ends_task_as is TaskState.FAILED:
        results.fail_or_retry(world, run, instance, "Its trigger failed the task.")
    elif fired.ends_task_as is TaskState.SUCCESS:
        transitions.move(world, run, instance, TaskState.SUCCESS)
        callbacks.owe_task(world, run, instance, CallbackKind.SUCCESS, None)
    else:
        transitions.move(world, run, instance, TaskState.SKIPPED, "Its trigger skipped the task.")


def resume(world: World, run: LiveRun, instance: TaskInstance, event: Any) -> None:
    """`event` is in the SDK's serialised form."""
    assert instance.resumption, "a try says where it goes on before it waits"
    method, kwargs = instance.resumption.method, instance.resumption.kwargs
    instance.resumption = Resumption(method, {**kwargs, "event": event})
    transitions.move(world, run, instance, TaskState.SCHEDULED)


def time_out(world: World, run: LiveRun, instance: TaskInstance) -> None:
    reason = "Its trigger timed out."
    world.stop(instance.id, reason, calls_off=False)
    instance.resumption = Resumption(_FAIL_METHOD, {"error": "Trigger timeout"})
    transitions.move(world, run, instance, TaskState.SCHEDULED, reason)


def trigger_failed(world: World, run: LiveRun, instance: TaskInstance, why: str | None) -> None:
    lines = (why or "The trigger ended without an event.").splitlines()
    instance.resumption = Resumption(_FAIL_METHOD, {"error": "Trigger failure", "traceback": lines})
    transitions.move(world, run, instance, TaskState.SCHEDULED, "Its trigger failed.")
