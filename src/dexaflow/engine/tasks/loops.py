"""Task-group loops: each gate that says "go on" makes the next iteration."""

from uuid import UUID

from dexaflow.engine.memory.column import UNMAPPED, Column
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.tasks import creation, transitions
from dexaflow.model.run import Region
from dexaflow.model.sdk.startup import LoopContext
from dexaflow.model.sdk.writes import LoopDecision


def objection(run: LiveRun, gate: Column, decision: LoopDecision | None) -> str | None:
    """Why a gate's success cannot stand, as when the file has changed under a run."""
    assert gate.node.loop and gate.node.loop.loop
    loop = gate.node.loop.loop
    at_limit = gate.iteration >= loop.max_iterations
    if _has_next(run, gate):
        return None
    if decision is None:
        return "The loop's gate succeeded without saying whether to go on."
    if at_limit and not decision.stop:
        return f"The loop cannot go on past its limit of {loop.max_iterations} iterations."
    if decision.stop and not at_limit and not loop.has_until:
        return f"The loop has no condition, and cannot stop before iteration {loop.max_iterations}."
    return None


def add_iteration(world: World, run: LiveRun, gate: Column) -> None:
    """Make the iteration after a gate's, unless a clear has left that in place."""
    assert gate.node.loop and gate.region_id
    if _has_next(run, gate):
        return
    iteration = gate.iteration + 1
    loop_region_id = gate.region_id
    for fork in _forks_after(run, gate.region_id):
        if fork.resumes_from_index <= iteration:
            loop_region_id = fork.id

    instances = []
    for node in run.graph.loops[gate.node.loop.group_id]:
        region_id = loop_region_id
        if node.expansion:
            region = creation.map_region(world, run.record, node, iteration, loop_region_id)
            run.regions[region.id], region_id = region, region.id
        instances.append(
            creation.new_instance(world, run.record, node, iteration, UNMAPPED, region_id)
        )
    transitions.add(world, run, instances)


def columns_after(run: LiveRun, gate: Column) -> list[Column]:
    """Those of the iterations that follow a gate, the last iteration of each task first."""
    assert gate.node.loop
    return [
        column
        for node in run.graph.loops[gate.node.loop.group_id]
        for column in reversed(run.columns[node.task_id].values())
        if column.iteration > gate.iteration
    ]


def cut_after(world: World, run: LiveRun, gate: Column) -> None:
    """Drop the iterations after a gate. Those that replace them belong to a fork of the region."""
    assert gate.node.loop and gate.region_id
    for column in columns_after(run, gate):
        for instance in list(column.instances.values()):
            transitions.archive(world, run, instance, "An earlier iteration was cleared.")
        run.drop_column(column)
    forks = _forks_after(run, gate.region_id)
    fork = creation.new_region(world, run.record, gate.node.loop.group_id)
    fork.forked_from_id = forks[-1].id if forks else gate.region_id
    fork.resumes_from_index = gate.iteration + 1
    run.regions[fork.id] = run.forks[fork.forked_from_id] = fork


def context(run: LiveRun, column: Column) -> LoopContext | None:
    """What a task is told of the loop that it is in."""
    group = column.node.loop
    if not (group and group.loop and column.region_id):
        return None
    region = run.regions[column.region_id]
    if region.parent_id:
        region = run.regions[region.parent_id]
    trajectory, origin = 1, region
    while origin.forked_from_id:
        trajectory, origin = trajectory + 1, run.regions[origin.forked_from_id]
    return LoopContext(
        node_id=group.group_id,
        index=column.iteration,
        max_iterations=group.loop.max_iterations,
        terminal_task_id=group.loop.terminal_task_id,
        terminal_is_mapped=run.graph.nodes[group.loop.terminal_task_id].expansion is not None,
        region_id=region.id,
        trajectory=trajectory,
        forked_from_region_id=region.forked_from_id,
        resumes_from_index=region.resumes_from_index if region.forked_from_id else None,
    )


def _has_next(run: LiveRun, gate: Column) -> bool:
    return gate.iteration + 1 in run.columns[gate.node.task_id]


def _forks_after(run: LiveRun, region_id: UUID) -> list[Region]:
    forks = []
    while fork := run.forks.get(region_id):
        forks.append(fork)
        region_id = fork.id
    return forks
