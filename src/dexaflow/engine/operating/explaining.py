"""What an unfinished task instance waits for, in plain words, from the rules that hold it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from dexaflow.engine.graph import Relation
from dexaflow.engine.memory.column import Column
from dexaflow.engine.memory.limits import Kind, Limit
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.tally import UNFINISHED
from dexaflow.engine.memory.world import World
from dexaflow.engine.operating import selection
from dexaflow.engine.operating.selection import Place
from dexaflow.engine.runs import loading
from dexaflow.engine.tasks import past, progress, readiness
from dexaflow.engine.tasks.readiness import Check
from dexaflow.model.commands import ExplainRun
from dexaflow.model.run import TaskInstance
from dexaflow.model.states import RunState, TaskState
from dexaflow.model.waits import Cause, Wait

Reason = tuple[Cause, str]

_MOST_NAMES = 5
_LIMIT_NAMES = {Kind.TASK: "max_active_tis_per_dag", Kind.TASK_IN_RUN: "max_active_tis_per_dagrun"}
_PROCESS = {
    TaskState.QUEUED: "It has been sent to an agent, and is about to start.",
    TaskState.RUNNING: "It is running.",
    TaskState.RESTARTING: "It was cleared, and starts again once its process has stopped.",
}


def explain_run(world: World, command: ExplainRun) -> list[Wait]:
    run = loading.find(world, command.run)
    places = [Place(column) for column in run.all_columns()]
    if command.task:
        places = selection.existing(run, [command.task])
    had_past = run.past is not None
    waits = []
    for place in places:
        unfinished = (i for i in selection.instances_at([place]) if not i.state.finished)
        for instance in islice(unfinished, command.per_task):
            reasons = _reasons(world, run, place.column, instance)
            waits += [Wait(instance.key, instance.state, *reason) for reason in reasons]
    if not had_past:
        loading.stop_looking_back(world, run)
    return waits


def _reasons(world: World, run: LiveRun, column: Column, instance: TaskInstance) -> list[Reason]:
    if instance.state in _PROCESS:
        return [(Cause.PROCESS, _PROCESS[instance.state])]
    if instance.state in (TaskState.DEFERRED, TaskState.AWAITING_INPUT):
        return [_suspension(run, instance)]
    reasons = list(_run_reasons(world, run))
    if instance.state is TaskState.SCHEDULED:
        reasons += _slot_reasons(world, run, instance)
        return reasons or [(Cause.AGENT, "It is next in line for a slot.")]
    if instance.due_at and instance.state is TaskState.UP_FOR_RETRY:
        tries = f"Try {instance.try_number} of {instance.max_tries + 1}"
        reasons.append((Cause.RETRY, f"{tries} is due at {_time(instance.due_at)}."))
    elif instance.due_at:
        reasons.append((Cause.RESCHEDULE, f"It pokes again at {_time(instance.due_at)}."))
    for obstacle in readiness.obstacles(world, run, column, instance.map_index):
        reasons.append(_dependency(world, run, column, instance.map_index, obstacle))
    return reasons


def _suspension(run: LiveRun, instance: TaskInstance) -> Reason:
    until = f", until {_time(instance.due_at)} at the latest" if instance.due_at else ""
    if trigger := run.triggers.get(instance.id):
        return Cause.TRIGGER, f"It waits for its trigger, {trigger.classpath}{until}."
    request = run.input_requests.get(instance.id)
    subject = f" to {request.subject!r}" if request else ""
    return Cause.INPUT, f"It waits for a person's answer{subject}{until}."


def _run_reasons(world: World, run: LiveRun) -> Iterator[Reason]:
    record, dag = run.record, run.dag
    if dag.record.is_paused:
        yield Cause.PAUSED, f"Dag {record.dag_id!r} is paused."
    elif run.is_held or (dag.record.is_stale and record.state is RunState.QUEUED):
        yield Cause.PAUSED, f"The Dag's file {dag.record.file} is gone, or does not import."
    if record.state.finished:
        yield Cause.RUN, f"Its run has ended as {record.state}. Clear the run to go on."
    elif record.state is RunState.QUEUED:
        most = dag.version.spec.max_active_runs
        if record.run_after > world.now:
            yield Cause.RUN, f"Its run is not due until {_time(record.run_after)}."
        elif (running := len(dag.counted)) >= most:
            yield Cause.RUN, f"Its run is queued: {running} running, and max_active_runs is {most}."
    if record.logical_date and progress.is_early(world, run):
        date = _time(record.logical_date)
        yield Cause.LOGICAL_DATE, f"Its run's logical date, {date}, is still to come."


def _slot_reasons(world: World, run: LiveRun, instance: TaskInstance) -> Iterator[Reason]:
    for limit in world.limits.reached(run, instance):
        if limit.kind is not Kind.AGENTS:
            yield _limit_reason(world, run, instance, limit)
        elif run.graph.nodes[instance.task_id].spec.pod:
            yield Cause.AGENT, "It waits for a pod of its own."
        elif world.fleet.serving_agent(run.origin.codebase):
            yield Cause.AGENT, "Every agent that can run it is busy."
        else:
            yield Cause.AGENT, f"No agent is ready to run project {run.origin.project!r}."
    if world.fleet.processes >= (most := world.settings.parallelism):
        yield Cause.AGENT, f"All {most} slots that [core] parallelism allows are taken."


def _limit_reason(world: World, run: LiveRun, instance: TaskInstance, limit: Limit) -> Reason:
    used, most = world.limits.used(limit), world.limits.capacity(limit, run, instance)
    if limit.kind is Kind.RUN:
        return Cause.RUN_LIMIT, f"Its run has {used} running, and max_active_tasks is {most}."
    if limit.kind is not Kind.POOL:
        name = _LIMIT_NAMES[limit.kind]
        return Cause.TASK_LIMIT, f"The task has {used} active, and its {name} is {most}."
    pool, needed = instance.pool, instance.pool_slots
    if pool not in world.limits.pools:
        return Cause.POOL, progress.missing_pool(pool)
    if needed > most:
        return (
            Cause.POOL,
            f"Pool {pool!r} is too small: it has {most}, and the task takes {needed}.",
        )
    return Cause.POOL, f"Pool {pool!r} has {used} of {most} slots taken, and it needs {needed}."


def _dependency(
    world: World, run: LiveRun, column: Column, index: int, obstacle: readiness.Obstacle
) -> Reason:
    node = column.node
    ending = f"It will be {obstacle.verdict}" if obstacle.verdict.finished else None
    match obstacle.check:
        case Check.PAST:
            return Cause.PAST, f"It depends on the past, and {past.blocker(world, run, node)}."
        case Check.BRANCH:
            return Cause.BRANCH, f"{ending}: it is not on the branch that was chosen."
        case Check.SOURCE:
            return Cause.MAP_SOURCE, "A task that it maps over has not succeeded."
        case Check.SETUP if ending:
            return Cause.TRIGGER_RULE, f"{ending}: one of its setups has not succeeded."
        case Check.SETUP:
            names = _unfinished(run, column, index, Relation.SETUP)
            return Cause.TRIGGER_RULE, f"It waits for its setup: {names}."
        case Check.SCOPE:
            names = _unfinished(run, column, index, Relation.SCOPE)
            return Cause.TRIGGER_RULE, f"It is a teardown, and waits for {names}."
        case Check.RULE if ending:
            return Cause.TRIGGER_RULE, f"{ending}, by its trigger rule {node.spec.trigger_rule}."
        case Check.RULE:
            names = _unfinished(run, column, index, Relation.UPSTREAM)
            rule = node.spec.trigger_rule
            return Cause.TRIGGER_RULE, f"It waits for {names}, by its trigger rule {rule}."


def _unfinished(run: LiveRun, column: Column, index: int, relation: Relation) -> str:
    names = []
    for node in column.node.inputs_as(relation):
        others = run.seen_from(column, node)
        if not others:
            names.append(f"{node.task_id!r} (its dates leave it out of this run)")
        for other in others:
            if UNFINISHED not in other.tally.outcomes:
                continue
            paired = list(readiness.paired_instances(run, column, index, other))
            is_paired = bool(paired and node.shared_groups(column.node))
            instances = paired if is_paired else list(other.instances.values())
            if left := [instance for instance in instances if not instance.state.finished]:
                names.append(f"{node.task_id!r} ({_progress(left, len(instances))})")
    if (more := len(names) - _MOST_NAMES) > 0:
        names[_MOST_NAMES:] = [f"{more} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _progress(left: list[TaskInstance], total: int) -> str:
    if total > 1:
        return f"{len(left):,} of {total:,} unfinished"
    return left[0].state.public or "not started"


def _time(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
