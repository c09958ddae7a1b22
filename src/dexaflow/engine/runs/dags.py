"""Dags and their versions."""

from dexaflow.engine.graph import Graph
from dexaflow.engine.memory.limits import EXECUTING_STATES
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import deadlines, lifecycle, removal
from dexaflow.model.commands import DeleteDag, RegisterDag, RetireDag, SetSchedulingState
from dexaflow.model.dag import Dag, DagTag, Version
from dexaflow.model.errors import ConflictError
from dexaflow.model.states import SchedulingState
from dexaflow.model.timetable import NullTimetable


def register_dag(world: World, command: RegisterDag) -> Dag:
    spec, origin = command.spec, command.origin
    dag = world.dags.get(spec.dag_id)
    is_same = dag and (dag.version.digest, dag.version.origin) == (command.digest, origin)
    if dag is None or not is_same:
        dag = _add_version(world, dag, command)
    record = dag.record
    has_changed = record.is_stale or not is_same
    record.is_stale = False
    record.last_parsed_at, record.last_parse_duration = world.now, command.parse_duration
    world.save(record)
    if has_changed:
        _changed(world, dag)
    return record


def retire_dag(world: World, command: RetireDag) -> None:
    dag = world.dags.get(command.dag_id)
    if dag and not dag.record.is_stale:
        dag.record.is_stale = True
        _changed(world, dag)


def set_scheduling_state(world: World, command: SetSchedulingState) -> Dag:
    dag = world.find_dag(command.dag_id)
    if dag.record.scheduling_state is not command.state:
        dag.record.scheduling_state = command.state
        _changed(world, dag)
    return dag.record


def delete_dag(world: World, command: DeleteDag) -> None:
    dag = world.find_dag(command.dag_id)
    for run in dag.runs.values():
        if any(instance.state in EXECUTING_STATES for instance in run.unfinished_instances()):
            raise ConflictError(
                f"Dag {command.dag_id!r} has tasks running in {run.key.run_id!r}. "
                "Wait for that run, or mark it failed, and then delete the Dag."
            )
    for run in list(dag.runs.values()):
        removal.discard(world, run)
    for key in [key for key in world.deadlines if key.dag_id == command.dag_id]:
        deadlines.forget(world, key)
    del world.dags[command.dag_id], world.versions[dag.version.id]
    world.dirty_dags.pop(dag, None)
    world.changes.delete(dag.record)
    for hook in world.hooks.dag_deleted:
        hook(dag)


def _changed(world: World, dag: LiveDag) -> None:
    world.save(dag.record)
    for run in [*dag.running.values(), *dag.queued.values()]:
        lifecycle.resume(world, run)
    for hook in world.hooks.dag_changed:
        hook(dag)


def _add_version(world: World, dag: LiveDag | None, command: RegisterDag) -> LiveDag:
    spec = command.spec
    version = Version(
        id=world.new_id(),
        dag_id=spec.dag_id,
        number=world.history.last_version_number(spec.dag_id) + 1,
        digest=command.digest,
        created_at=world.now,
        origin=command.origin,
        spec=spec,
        source=command.source,
    )
    graph = Graph(version)
    old_tags = set(dag.version.spec.tags) if dag else set()
    if dag is None:
        dag = world.dags[spec.dag_id] = LiveDag(_new_record(world, command, version), version)
    world.versions.pop(dag.version.id, None)
    world.versions[version.id] = version
    dag.graph = graph
    world.save(version)

    record = dag.record
    record.version_id = version.id
    record.project, record.file = command.origin.project, command.origin.file
    record.display_name = spec.display_name or spec.dag_id
    record.owners = ", ".join(spec.owners)
    record.timetable_type = spec.timetable.type_name
    for name in sorted(old_tags - set(spec.tags)):
        world.changes.delete(DagTag(spec.dag_id, name))
    for name in sorted(set(spec.tags) - old_tags):
        world.save(DagTag(spec.dag_id, name))
    return dag


def _new_record(world: World, command: RegisterDag, version: Version) -> Dag:
    spec = command.spec
    is_paused = spec.is_paused_upon_creation
    if is_paused is None:
        has_schedule = not isinstance(spec.timetable, NullTimetable)
        is_paused = has_schedule and world.settings.dags_are_paused_at_creation
    usual = SchedulingState.PAUSED if is_paused else SchedulingState.ACTIVE
    return Dag(
        dag_id=spec.dag_id,
        version_id=version.id,
        project=command.origin.project,
        file=command.origin.file,
        scheduling_state=command.state_if_new or usual,
        last_parsed_at=world.now,
        display_name=spec.dag_id,
    )
