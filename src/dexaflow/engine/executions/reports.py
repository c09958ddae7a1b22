"""What executions report, and what their end means for the work that they had."""

from datetime import datetime

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks
from dexaflow.engine.tasks import creation, human_input, results, transitions, waits
from dexaflow.model.events import MapLengthPushed, Reported
from dexaflow.model.protocol import Exited, Started, TriggerFired
from dexaflow.model.run import Branch, Execution, ExecutionKind, TaskInstance
from dexaflow.model.sdk.writes import (
    AwaitInputTask,
    DeferTask,
    EndTask,
    RescheduleTask,
    Result,
    RetryTask,
    SetRenderedMapIndex,
    SkipDownstreamTasks,
    SucceedTask,
)
from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import TaskState


def reported(world: World, event: Reported) -> None:
    execution, report = world.fleet.executions.get(event.execution_id), event.report
    if execution is None:
        return
    if isinstance(report, Exited):
        exited(world, execution, report)
        return
    found = world.try_of(execution)
    if not found or execution.kind is ExecutionKind.CALLBACK:
        return
    run, instance = found
    if isinstance(report, MapLengthPushed):
        # The XCom is stored whatever the try's state, and this follows the XCom.
        run.set_map_length(instance, report.length)
        transitions.save(world, instance)
    elif not world.fleet.is_wanted(execution):
        return
    elif execution.kind is ExecutionKind.TASK:
        _task_reported(world, run, instance, report)
    elif isinstance(report, TriggerFired):
        world.release(instance.id, "The trigger has fired.")
        waits.fire(world, run, instance, report)


def exited(world: World, execution: Execution, report: Exited) -> None:
    was_wanted, found = world.fleet.is_wanted(execution), world.try_of(execution)
    forget(world, execution)
    if execution.kind is ExecutionKind.CALLBACK:
        run = world.runs.get(execution.run_key)
        if run and (callback := run.callbacks.get(execution.subject_id)):
            callbacks.finish(world, run, callback, report.failure)
    elif found and execution.kind is ExecutionKind.TASK:
        _task_exited(world, *found, report, was_stopped=execution.stop_reason is not None)
    elif found and was_wanted:
        waits.trigger_failed(world, *found, report.failure)


def forget(world: World, execution: Execution) -> None:
    """It has ended, or never began, and its slot is free."""
    world.fleet.remove(execution)
    world.changes.delete(execution)
    world.ready.reopen_agents(world.fleet.agents[execution.agent_id].codebases)
    if run := world.runs.get(execution.run_key):
        world.leaving[run] = None


def _task_reported(world: World, run: LiveRun, instance: TaskInstance, report: object) -> None:
    match report:
        case Started(at, pid):
            instance.pid = pid
            _begin(world, run, instance, at)
        case SucceedTask():
            # Its callbacks come next, so it is left to end by itself.
            del world.fleet.wanted[instance.id]
            _take_result(world, run, instance, report)
        case Branch():
            instance.branch = report
            transitions.save(world, instance)
        case SkipDownstreamTasks():
            results.skip_downstream(world, run, instance, report)
        case SetRenderedMapIndex(rendered_map_index=name):
            instance.rendered_map_index = name
            transitions.save(world, instance)


def _task_exited(
    world: World, run: LiveRun, instance: TaskInstance, report: Exited, *, was_stopped: bool
) -> None:
    if instance.state is TaskState.RESTARTING:
        instance.end_date = report.at
        creation.reset(world, run, instance)
    elif not was_stopped and instance.state in (TaskState.QUEUED, TaskState.RUNNING):
        if report.result:
            _take_result(world, run, instance, report.result)
            return
        reason = report.failure or "The task's process ended without a result."
        instance.end_date = report.at
        world.log(instance.id, reason)
        results.fail_or_retry(world, run, instance, reason)
    elif was_stopped and instance.state is TaskState.FAILED and report.result is None:
        # It was failed from outside, and stopped before it could make its own callbacks.
        callbacks.owe_task(world, run, instance, CallbackKind.FAILURE, instance.state_reason)


def _begin(world: World, run: LiveRun, instance: TaskInstance, at: datetime) -> None:
    if instance.state is TaskState.QUEUED:
        if not (instance.resumption and instance.start_date):
            instance.start_date = at
        instance.redispatches = 0
        transitions.move(world, run, instance, TaskState.RUNNING)


def _take_result(world: World, run: LiveRun, instance: TaskInstance, result: Result) -> None:
    _begin(world, run, instance, world.now)
    if not isinstance(result, RescheduleTask) and result.rendered_map_index:
        instance.rendered_map_index = result.rendered_map_index
    match result:
        case SucceedTask():
            results.succeed(world, run, instance, result)
        case EndTask():
            _end(world, run, instance, result)
        case RetryTask():
            instance.end_date = result.end_date
            results.retry(world, run, instance, result.retry_reason, result.retry_delay_seconds)
        case RescheduleTask():
            waits.reschedule(world, run, instance, result)
        case DeferTask():
            waits.defer(world, run, instance, result)
        case AwaitInputTask():
            human_input.wait(world, run, instance, result)


def _end(world: World, run: LiveRun, instance: TaskInstance, result: EndTask) -> None:
    instance.end_date = result.end_date
    results.keep_loop_reason(world, instance, result.loop_decision)
    if result.state in (TaskState.SKIPPED, TaskState.REMOVED):
        transitions.move(world, run, instance, result.state)
    else:
        results.fail(world, run, instance, result.retry_reason)
