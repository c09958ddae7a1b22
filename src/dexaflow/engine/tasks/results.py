"""What follows when a try ends."""

from datetime import timedelta

from msgspec import msgpack

from dexaflow.engine.memory.limits import EXECUTING_STATES
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.timers import later
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks
from dexaflow.engine.tasks import creation, loops, transitions
from dexaflow.engine.tasks.retries import retry_delay
from dexaflow.model.data import XCom
from dexaflow.model.run import TaskInstance
from dexaflow.model.sdk.writes import LoopDecision, SkipDownstreamTasks, SucceedTask
from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import TaskState

_LOOP_REASON_KEY = "_airflow_loop_decision_reason"
_LONGEST_REASON = 500
_LONGEST_DELAY = timedelta.max.days * 86_400
_PAST_SKIPPING = EXECUTING_STATES | {TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED}


def succeed(world: World, run: LiveRun, instance: TaskInstance, result: SucceedTask) -> None:
    column, decision = run.column_of(instance), result.loop_decision
    instance.end_date = result.end_date
    if column.node.is_gate:
        if objection := loops.objection(run, column, decision):
            world.log(instance.id, objection)
            fail_or_retry(world, run, instance, objection)
            return
        keep_loop_reason(world, instance, decision)
        if decision and not decision.stop:
            loops.add_iteration(world, run, column)
    transitions.move(world, run, instance, TaskState.SUCCESS)
    for hook in world.hooks.try_succeeded:
        hook(run, instance, result)


def keep_loop_reason(world: World, gate: TaskInstance, decision: LoopDecision | None) -> None:
    if decision and decision.reason:
        value = msgpack.encode(decision.reason)
        world.save(XCom(try_id=gate.id, key=_LOOP_REASON_KEY, value=value, at=world.now))


def fail(world: World, run: LiveRun, instance: TaskInstance, reason: str | None) -> None:
    """End a task instance for good."""
    transitions.move(world, run, instance, TaskState.FAILED, reason and reason[:_LONGEST_REASON])
    if run.graph.spec.fail_fast:
        _stop_the_rest(world, run, instance)


def retry(
    world: World,
    run: LiveRun,
    instance: TaskInstance,
    reason: str | None,
    delay_seconds: float | None = None,
) -> None:
    """End a try, and make the next. A retry policy can give the delay."""
    node, reason = run.column_of(instance).node, reason and reason[:_LONGEST_REASON]
    if delay_seconds is None:
        longest = world.settings.max_task_retry_delay
        delay = retry_delay(node.spec, run.record, instance.try_number, longest)
    else:
        delay = timedelta(seconds=min(delay_seconds, _LONGEST_DELAY) if delay_seconds > 0 else 0)
    transitions.move(world, run, instance, TaskState.FAILED, reason)
    transitions.archive(world, run, instance, "The task will be tried again.")
    following = creation.successor(world, run.record, node, instance)
    following.state, following.state_reason = TaskState.UP_FOR_RETRY, reason
    following.due_at = later(instance.end_date or world.now, delay)
    transitions.add(world, run, [following])


def has_tries_left(instance: TaskInstance) -> bool:
    return 0 < instance.max_tries >= instance.try_number


def fail_or_retry(world: World, run: LiveRun, instance: TaskInstance, reason: str) -> None:
    """End a try that could not say so itself, and owe it the callback that it never made."""
    # A clear raises `max_tries` to the tries that were used, which are not retries.
    if run.column_of(instance).node.spec.retries and has_tries_left(instance):
        retry(world, run, instance, reason)
        callbacks.owe_task(world, run, instance, CallbackKind.RETRY, reason)
    else:
        fail(world, run, instance, reason)
        callbacks.owe_task(world, run, instance, CallbackKind.FAILURE, reason)


def skip_downstream(
    world: World, run: LiveRun, instance: TaskInstance, request: SkipDownstreamTasks
) -> None:
    reason = f"Task {instance.task_id!r} skipped it."
    for target in request.tasks:
        task_id, index = (target, None) if isinstance(target, str) else target
        # The file may have gained tasks since the run began.
        node = run.graph.nodes.get(task_id)
        for column in run.seen_from(run.column_of(instance), node) if node else ():
            for i in list(column.instances) if index is None else [index]:
                other = column.instances.get(i)
                if other and other.state not in _PAST_SKIPPING:
                    transitions.move(world, run, other, TaskState.SKIPPED, reason)


def _stop_the_rest(world: World, run: LiveRun, failed: TaskInstance) -> None:
    """`fail_fast`. Teardowns still run, and so do the other instances of the task that failed."""
    reason = f"Task {failed.task_id!r} failed, and the Dag has fail_fast."
    others = [
        column
        for column in run.all_columns()
        if column.node.task_id != failed.task_id and not column.node.spec.is_teardown
    ]
    for column in others:
        for instance in column.unfinished():
            state = TaskState.FAILED if instance.state in EXECUTING_STATES else TaskState.SKIPPED
            transitions.move(world, run, instance, state, reason)
