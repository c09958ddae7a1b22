"""Making task instances, their regions and their next tries."""

from collections.abc import Iterable
from uuid import UUID

from msgspec import structs

from dexaflow.engine.graph import Graph, Node
from dexaflow.engine.graph.expansions import length_of
from dexaflow.engine.memory.column import UNMAPPED
from dexaflow.engine.memory.live_run import LiveRun, fits
from dexaflow.engine.memory.world import World
from dexaflow.engine.tasks import transitions
from dexaflow.model.changes import StoredRun
from dexaflow.model.run import Region, Run, TaskInstance
from dexaflow.model.states import RunType, TaskState

MOST_UNFINISHED = 500_000


def most_unfinished(world: World) -> int:
    """The instances that one run may have waiting or under way, which are all in memory."""
    return max(MOST_UNFINISHED, 2 * world.settings.max_map_length)


def complete(world: World, stored: StoredRun, graph: Graph) -> None:
    """Give a run that is not in memory an instance of each task that it lacks."""
    fitting = [instance for instance in stored.instances if fits(instance, graph)]
    present = {(instance.task_id, instance.iteration) for instance in fitting}
    # A task can have lost its place to a stray, which keeps it.
    taken = {instance.key for instance in stored.instances}
    loops = {
        group_id: _iterations(world, stored, group_id, members)
        for group_id, members in graph.loops.items()
    }
    for node in graph.nodes.values():
        if not _takes_part(node, stored.run):
            continue
        iterations = loops[node.loop.group_id] if node.loop else {0: None}
        for iteration, loop_region_id in iterations.items():
            if (node.task_id, iteration) in present:
                continue
            region_id = loop_region_id
            if node.expansion:
                stored.regions.append(map_region(world, stored.run, node, iteration, region_id))
                region_id = stored.regions[-1].id
            for index in _first_indexes(world, node, len(stored.instances)):
                instance = new_instance(world, stored.run, node, iteration, index, region_id)
                if instance.key not in taken:
                    stored.instances.append(instance)
                    world.save(instance)


def new_instance(
    world: World, run: Run, node: Node, iteration: int, index: int, region_id: UUID | None
) -> TaskInstance:
    instance = TaskInstance(
        id=world.new_id(),
        dag_id=run.dag_id,
        run_id=run.run_id,
        task_id=node.task_id,
        iteration=iteration,
        map_index=index,
        region_id=region_id,
        version_id=run.version_id,
        max_tries=node.spec.retries,
        updated_at=world.now,
        display_name=node.task_id,
    )
    refresh(instance, run, node)
    return instance


def refresh(instance: TaskInstance, run: Run, node: Node) -> None:
    """Copy what a try shows of its task. It must not be holding or waiting for a slot."""
    task = node.spec
    instance.version_id = run.version_id
    instance.display_name = task.display_name or task.task_id
    instance.operator_class = task.operator_class
    instance.operator_name = task.operator_name
    instance.pool = task.pool
    instance.pool_slots = task.pool_slots
    instance.queue = task.queue
    instance.priority_weight = node.priority


def successor(world: World, run: Run, node: Node, instance: TaskInstance) -> TaskInstance:
    """The try after this one, which is not yet current."""
    fresh = new_instance(
        world, run, node, instance.iteration, instance.map_index, instance.region_id
    )
    return structs.replace(
        fresh,
        try_number=instance.try_number + 1,
        max_tries=instance.max_tries,
        rendered_map_index=instance.rendered_map_index,
        note=instance.note,
    )


def reset(world: World, run: LiveRun, instance: TaskInstance) -> TaskInstance:
    """Clear an instance that has no process. It has all of its retries again."""
    column = run.column_of(instance)
    column.fitted_length = None
    if instance.state in (TaskState.NONE, TaskState.UP_FOR_RETRY):
        # This try has not begun, and so can serve.
        if instance.state is TaskState.UP_FOR_RETRY:
            transitions.move(world, run, instance, TaskState.NONE)
        refresh(instance, run.record, column.node)
        restore_retries(instance, column.node)
        transitions.save(world, instance)
        return instance
    fresh = successor(world, run.record, column.node, instance)
    restore_retries(fresh, column.node)
    if not instance.state.finished:
        transitions.move(world, run, instance, TaskState.FAILED, "The task instance was cleared.")
    transitions.archive(world, run, instance, "The task instance was cleared.")
    transitions.add(world, run, [fresh])
    return fresh


def restore_retries(instance: TaskInstance, node: Node) -> None:
    """`max_tries` counts the retries of a try that has not begun, and all the tries before it."""
    instance.max_tries = max(instance.try_number - 1, 0) + node.spec.retries


def map_region(
    world: World, run: Run, node: Node, iteration: int, loop_region_id: UUID | None
) -> Region:
    region = new_region(world, run, node.task_id)
    if loop_region_id:
        region.parent_id, region.parent_index = loop_region_id, iteration
    return region


def new_region(world: World, run: Run, node_id: str) -> Region:
    region = Region(id=world.new_id(), dag_id=run.dag_id, run_id=run.run_id, node_id=node_id)
    world.save(region)
    return region


def _iterations(
    world: World, stored: StoredRun, group_id: str, members: list[Node]
) -> dict[int, UUID | None]:
    """Those that a loop has reached, each with its region. It starts with one."""
    # An instance that is not mapped lies directly in the loop's region.
    plain = {node.task_id for node in members if not node.expansion}
    in_loop = {region.id for region in stored.regions if region.node_id == group_id}
    reached: dict[int, UUID | None] = {
        instance.iteration: instance.region_id
        for instance in stored.instances
        if instance.task_id in plain and instance.region_id in in_loop
    }
    if not reached:
        stored.regions.append(new_region(world, stored.run, group_id))
        reached[1] = stored.regions[-1].id
    return reached


def _takes_part(node: Node, run: Run) -> bool:
    """A task's own dates leave it out of some runs."""
    date, task = run.logical_date, node.spec
    if date is None or run.run_type is RunType.BACKFILL:
        return True
    return (task.start_date or date) <= date <= (task.end_date or date)


def _first_indexes(world: World, node: Node, present: int) -> Iterable[int]:
    """A map over literals is expanded from the start. Any other begins as a placeholder."""
    length = length_of(node.expansion, lambda task_id: None) if node.expansion else None
    room = min(world.settings.max_map_length, most_unfinished(world) - present)
    return range(length) if length and length <= room else [UNMAPPED]
