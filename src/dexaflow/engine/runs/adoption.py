"""Taking over a run that ended elsewhere. Nothing is run, called back or alerted for it."""

from uuid import UUID

from msgspec import ValidationError, convert, structs

from dexaflow.engine.graph import Graph
from dexaflow.engine.memory.live_run import fits
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import creation, loading
from dexaflow.engine.tasks.creation import map_region, new_region, refresh
from dexaflow.model.changes import StoredRun
from dexaflow.model.data import BRANCH_KEY, RETURN_KEY
from dexaflow.model.errors import UserError
from dexaflow.model.history import AdoptRun, PastInstance, PastRun
from dexaflow.model.run import Branch, Region, Run, TaskInstance
from dexaflow.model.states import TaskState, TriggeredBy


def adopt_run(world: World, command: AdoptRun) -> list[TaskInstance]:
    past = command.run
    dag = world.find_dag(past.dag_id)
    if not past.state.finished:
        raise UserError(f"Run {past.dag_run_id!r} is {past.state}, and has to end first.")
    keys = {(it.task_id, it.iteration, it.map_index) for it in past.instances}
    if len(keys) < len(past.instances):
        raise UserError(f"Run {past.dag_run_id!r} has the same task instance twice.")
    record = _record(world, past, dag.version.id)
    creation.refuse_if_taken(world, dag, record)
    world.save(record)
    graph = world.graph(dag, record.version_id)
    regions = _Regions(world, record, graph)
    instances = [_instance(world, record, each) for each in past.instances]
    for instance in instances:
        if node := graph.nodes.get(instance.task_id):
            refresh(instance, record, node)
            instance.region_id = regions.of(instance)
        if not (fits(instance, graph) or instance.state.finished):
            instance.state = TaskState.REMOVED
        world.save(instance)
    run = loading.load(world, StoredRun(record, list(instances), list(regions.made.values())))
    loading.history_changed(world, dag, run)
    return instances


def _record(world: World, past: PastRun, version_id: UUID) -> Run:
    alike = {key: it for key, it in structs.asdict(past).items() if key in Run.__struct_fields__}
    alike |= {"conf": past.conf or {}, "triggered_by": past.triggered_by or TriggeredBy.REST_API}
    return Run(id=world.new_id(), run_id=past.dag_run_id, version_id=version_id, **alike)


def _instance(world: World, run: Run, past: PastInstance) -> TaskInstance:
    """With what the engine would have noted of its XComs, so that later tasks can be cleared."""
    returned = past.xcoms.get(RETURN_KEY)
    is_plain = isinstance(returned, list | dict) and "__classname__" not in returned
    return TaskInstance(
        id=world.new_id(),
        dag_id=run.dag_id,
        run_id=run.run_id,
        task_id=past.task_id,
        iteration=past.iteration,
        map_index=past.map_index,
        version_id=run.version_id,
        state=past.state if past.state and past.state.finished else TaskState.NONE,
        try_number=past.try_number,
        max_tries=past.max_tries,
        map_length=len(returned) if returned is not None and is_plain else None,
        branch=_branch(past),
        start_date=past.start_date,
        end_date=past.end_date,
        updated_at=past.end_date or world.now,
        hostname=past.hostname,
        display_name=past.task_id,
        rendered_map_index=past.rendered_map_index,
        note=past.note,
    )


def _branch(past: PastInstance) -> Branch | None:
    try:
        return convert(past.xcoms.get(BRANCH_KEY), Branch)
    except ValidationError:
        return None


class _Regions:
    """One for each loop, and one for each map in each iteration."""

    def __init__(self, world: World, run: Run, graph: Graph) -> None:
        self.made: dict[tuple[str, int | None], Region] = {}
        self._world, self._run, self._graph = world, run, graph

    def of(self, instance: TaskInstance) -> UUID | None:
        node, loop_id = self._graph.nodes[instance.task_id], None
        if node.loop:
            if (loop := (node.loop.group_id, None)) not in self.made:
                self.made[loop] = new_region(self._world, self._run, node.loop.group_id)
            loop_id = self.made[loop].id
        if not node.expansion:
            return loop_id
        if (key := (node.task_id, instance.iteration)) not in self.made:
            self.made[key] = map_region(self._world, self._run, node, instance.iteration, loop_id)
        return self.made[key].id
