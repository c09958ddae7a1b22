"""Clearing: giving task instances a new try, and their run another go."""

from collections.abc import Sequence
from typing import NamedTuple

from dexaflow.engine.memory.column import Column
from dexaflow.engine.memory.limits import EXECUTING_STATES
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.operating import selection
from dexaflow.engine.operating.selection import Place
from dexaflow.engine.runs import deadlines, lifecycle, loading, versions
from dexaflow.engine.tasks import creation, loops, transitions
from dexaflow.engine.tasks.rules import FAILURE
from dexaflow.model.commands import ClearRun, ClearTasks
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import Run, RunKey, TaskInstance
from dexaflow.model.states import RunState, TaskState


class _Plan(NamedTuple):
    run: LiveRun
    cleared: list[TaskInstance]
    gates: list[Column]
    """Those whose later iterations are dropped."""
    dropped: list[TaskInstance]


def clear_run(world: World, command: ClearRun) -> Run:
    run = loading.find(world, command.run)
    if not command.only_new:
        everything = ClearTasks(
            dag_id=run.key.dag_id,
            run_id=run.key.run_id,
            only_failed=command.only_failed,
            run_on_latest_version=command.run_on_latest_version,
        )
        clear_tasks(world, everything)
    elif command.only_failed:
        raise UserError("A clear can take only the new tasks or only the failed ones, not both.")
    elif run.dag.graph.nodes.keys() - run.graph.nodes.keys():
        reopen(world, versions.move_to(world, run, run.dag.graph))
    return run.record


def clear_tasks(world: World, command: ClearTasks) -> list[TaskInstance]:
    runs = _runs(world, command)
    if command.group_id is not None:
        specs = [world.dags[command.dag_id].version.spec, *(run.graph.spec for run in runs)]
        if not any(spec.groups_around(command.group_id) for spec in specs):
            raise NotFoundError(f"Dag {command.dag_id!r} has no task group {command.group_id!r}.")
    plans = [_plan(run, command) for run in runs]
    affected = [instance for plan in plans for instance in (*plan.cleared, *plan.dropped)]
    if command.dry_run:
        return affected
    if command.prevent_running:
        for instance in affected:
            if instance.state in EXECUTING_STATES:
                raise ConflictError(
                    f"Task {instance.task_id!r} is running in {instance.run_id!r}. "
                    "Wait for it to end, or allow running tasks to be cleared."
                )
    return [instance for plan in plans for instance in _carry_out(world, plan, command)]


def clear(world: World, run: LiveRun, instances: Sequence[TaskInstance]) -> list[TaskInstance]:
    """A try that has a process is stopped first, and gets its successor when that has ended."""
    current = []
    for instance in instances:
        if instance.state not in EXECUTING_STATES:
            instance = creation.reset(world, run, instance)
        elif instance.state is not TaskState.RESTARTING:
            reason = "The task instance was cleared."
            transitions.move(world, run, instance, TaskState.RESTARTING, reason)
        current.append(instance)
    return current


def reopen(world: World, run: LiveRun) -> None:
    run.record.clear_number += 1
    run.record.queued_at = world.now
    world.save(run.record)
    deadlines.requeued(world, run)
    if run.record.state.finished:
        lifecycle.set_state(world, run, RunState.QUEUED)


def _runs(world: World, command: ClearTasks) -> list[LiveRun]:
    world.find_dag(command.dag_id)
    earliest, latest = command.earliest, command.latest
    if command.run_id is not None:
        run = loading.find(world, RunKey(command.dag_id, command.run_id))
        if not (command.past or command.future):
            return [run]
        if run.record.logical_date is None:
            raise UserError(
                f"Run {command.run_id!r} has no logical date, and so no past or future to clear."
            )
        earliest = latest = run.record.logical_date
    earliest, latest = None if command.past else earliest, None if command.future else latest
    keys = [run.key for run in world.history.runs(command.dag_id, earliest=earliest, latest=latest)]
    if earliest is None and latest is None:
        keys += world.history.undated_runs(command.dag_id)
    return [loading.find(world, key) for key in reversed(keys)]


def _plan(run: LiveRun, command: ClearTasks) -> _Plan:
    seeds = _seeds(run, command)
    places = list(seeds)
    for upstream, is_wanted in ((True, command.upstream), (False, command.downstream)):
        places += selection.relatives(run, seeds, upstream=upstream) if is_wanted else []
    if command.try_ids is None:
        places += selection.setups_and_teardowns(run, places)
    instances = selection.instances_at(places)
    if command.only_failed or command.only_running:
        states = (FAILURE if command.only_failed else set()) | (
            {TaskState.QUEUED, TaskState.RUNNING} if command.only_running else set()
        )
        instances = [instance for instance in instances if instance.state in states]

    # In key order, the first gate of each loop that turns up is its earliest.
    gates: dict[str, Column] = {}
    for instance in instances if command.later_iterations else ():
        if (column := run.column_of(instance)).node.is_gate:
            gates.setdefault(instance.task_id, column)
    later = {column for gate in gates.values() for column in loops.columns_after(run, gate)}
    kept = [instance for instance in instances if run.column_of(instance) not in later]
    return _Plan(run, kept, list(gates.values()), selection.instances_at(map(Place, later)))


def _seeds(run: LiveRun, command: ClearTasks) -> list[Place]:
    if command.try_ids is not None:
        found = [instance for instance in run.instances() if instance.id in command.try_ids]
        if len(found) < len(command.try_ids):
            raise NotFoundError(f"Not all of those tries are current in run {run.key.run_id!r}.")
        whole = command.whole_expansion_ids
        return [Place(run.column_of(i), None if i.id in whole else i.map_index) for i in found]
    if command.group_id is not None:
        return selection.named(run, selection.group_members(run, command.group_id))
    if command.tasks is not None:
        return selection.named(run, command.tasks)
    return [Place(column) for column in run.all_columns()]


def _carry_out(world: World, plan: _Plan, command: ClearTasks) -> list[TaskInstance]:
    run = plan.run
    if not plan.cleared:
        return []
    for gate in plan.gates:
        loops.cut_after(world, run, gate)
    cleared = clear(world, run, plan.cleared)
    graph = run.dag.graph if _takes_latest(world, run, command) else run.graph
    run = versions.move_to(world, run, graph)
    if command.note is not None:
        for instance in cleared:
            instance.note = command.note
            transitions.save(world, instance)
    if command.reset_runs:
        reopen(world, run)
    return [*cleared, *plan.dropped]


def _takes_latest(world: World, run: LiveRun, command: ClearTasks) -> bool:
    if not run.graph.version.origin.bundle:
        return True
    for choice in (command.run_on_latest_version, run.dag.version.spec.rerun_with_latest_version):
        if choice is not None:
            return choice
    return world.settings.rerun_with_latest_version
