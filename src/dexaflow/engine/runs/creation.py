"""Making runs."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dexaflow.engine import timetables
from dexaflow.engine.graph import Graph
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import deadlines, lifecycle, loading, params
from dexaflow.engine.tasks.creation import complete
from dexaflow.model.changes import StoredRun
from dexaflow.model.commands import TriggerRun
from dexaflow.model.cpu_limit import cpu_limit
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import Run
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import RunType, TriggeredBy
from dexaflow.model.timetable import DataInterval, RunInfo, Timetable, interval_basis

_LONGEST_ID = 250
_GENERATED_ID = re.compile(r"(manual|scheduled|asset_triggered)__[\d-]{10}T[\d:]{8}\+00:00")


def create_run(world: World, record: Run) -> LiveRun:
    """Queue a run, with its task instances. Its id and its logical date must not be taken."""
    dag = world.dags[record.dag_id]
    refuse_if_taken(world, dag, record)
    record.queued_at = world.now
    world.save(record)
    stored, graph = StoredRun(record), world.graph(dag, record.version_id)
    complete(world, stored, graph)
    run = loading.load(world, stored)
    loading.history_changed(world, dag, run)
    lifecycle.resume(world, run)
    deadlines.set_for(world, run)
    return run


def refuse_if_taken(world: World, dag: LiveDag, record: Run) -> None:
    if record.run_id in dag.runs or world.history.run(record.key):
        raise ConflictError(f"Dag {record.dag_id!r} already has a run {record.run_id!r}.")
    if record.logical_date and (other := run_at(world, dag, record.logical_date)):
        raise ConflictError(
            f"Dag {record.dag_id!r} already has a run for the logical date "
            f"{record.logical_date.isoformat()}: {other.run_id!r}. Clear that run to repeat it."
        )


def run_at(world: World, dag: LiveDag, logical_date: datetime) -> Run | None:
    if run := dag.by_logical_date.get(logical_date):
        return run.record
    stored = world.history.runs(dag.record.dag_id, earliest=logical_date, latest=logical_date)
    return stored[0] if stored else None


def nonce(world: World) -> str:
    """Tells apart the ids of runs that have no logical date."""
    return world.new_id().hex[-8:]


def trigger_run(world: World, command: TriggerRun) -> Run:
    dag = world.find_dag(command.dag_id)
    graph = _graph_to_run(world, dag, command)
    timetable = graph.spec.timetable
    _check_partition_key(command, timetable)
    params.check_conf(graph.spec, command.conf)
    logical_date = _in_utc("logical date", command.logical_date)
    run_after = _in_utc("run_after", command.run_after)
    _check_operators_date(command, graph.spec)
    basis = interval_basis(command.run_type, logical_date, run_after or world.now)
    interval = _interval(command, timetable, basis)
    if command.run_id:
        _check_run_id(world, command.run_id, command.run_type)
    info = RunInfo(run_after or _unused_moment(world, dag), interval, command.partition_key)
    record = Run(
        id=world.new_id(),
        dag_id=command.dag_id,
        run_id=command.run_id or _run_id(world, command, timetable, info),
        version_id=graph.version.id,
        run_type=command.run_type,
        triggered_by=command.triggered_by,
        triggering_user_name=command.user,
        conf=command.conf,
        note=command.note,
        logical_date=logical_date,
        data_interval_start=interval.start if interval else None,
        data_interval_end=interval.end if interval else None,
        partition_key=command.partition_key,
        partition_date=command.partition_date
        or timetables.partition_date(timetable, command.partition_key),
        run_after=run_after or world.now,
    )
    return create_run(world, record).record


def _graph_to_run(world: World, dag: LiveDag, command: TriggerRun) -> Graph:
    if dag.record.is_stale:
        raise NotFoundError(
            f"Dag {command.dag_id!r} cannot run: its file {dag.record.file} is gone, "
            "or does not import."
        )
    graph = world.graph(dag, command.version_id or dag.version.id)
    if graph.version.dag_id != command.dag_id:
        raise NotFoundError(f"Dag {command.dag_id!r} has no version {command.version_id}.")
    allowed = graph.spec.allowed_run_types
    is_test = command.triggered_by is TriggeredBy.TEST
    if allowed is not None and command.run_type not in allowed and not is_test:
        raise UserError(
            f"Dag {command.dag_id!r} does not allow {command.run_type} runs. "
            f"Its allowed_run_types are: {', '.join(allowed)}."
        )
    return graph


def _in_utc(name: str, moment: datetime | None) -> datetime | None:
    if moment is None:
        return None
    if moment.tzinfo is None:
        raise UserError(f"The {name} {moment.isoformat()} needs a time zone.")
    # Years at the calendar's very ends overflow in a change of zone, or in a timetable.
    if not 2 < moment.year < 9998:
        raise UserError(f"The {name} {moment.isoformat()} is out of range.")
    return moment.astimezone(UTC)


def _check_operators_date(command: TriggerRun, spec: DagSpec) -> None:
    """Airflow refuses this only to an operator, which would seem to have done its work."""
    start, date = spec.default_args.get("start_date"), command.logical_date
    if command.run_type is not RunType.OPERATOR_TRIGGERED or not (start and date):
        return
    with suppress(ValueError, TypeError):  # It is no date, or has no zone.
        if date < datetime.fromisoformat(str(start)):
            raise UserError(
                f"The logical date {date.isoformat()} is before the start_date in the "
                f"default_args of Dag {spec.dag_id!r}, which is {start}."
            )


def _interval(
    command: TriggerRun, timetable: Timetable, basis: datetime | None
) -> DataInterval | None:
    if basis is None:
        return None
    if given := command.data_interval:
        if given.start > given.end:
            raise UserError(f"The data interval ends at {given.end}, before its start.")
        return given
    if timetables.is_custom(timetable):
        return None  # The run waits while the runtime is asked.
    return timetables.manual_interval(timetable, basis)


def _unused_moment(world: World, dag: LiveDag) -> datetime:
    """The time for a run's id. Triggers that arrive together share one reading of the clock."""
    earliest = dag.last_named_at + timedelta.resolution if dag.last_named_at else world.now
    dag.last_named_at = max(world.now, earliest)
    return dag.last_named_at


def _run_id(world: World, command: TriggerRun, timetable: Timetable, info: RunInfo) -> str:
    if command.triggered_by is TriggeredBy.TEST:
        return timetables.plain_run_id(command.run_type, info, nonce(world))
    return timetables.timetable_run_id(timetable, command.run_type, info, nonce(world))


def _check_run_id(world: World, run_id: str, run_type: RunType) -> None:
    if len(run_id) > _LONGEST_ID:
        raise UserError(f"A run id can have {_LONGEST_ID} characters, and this has {len(run_id)}.")
    if ".." in run_id:
        raise UserError(f"The run id {run_id!r} must not contain '..'.")
    pattern = world.settings.allowed_run_id_pattern.strip()
    with cpu_limit("Checking the run id", "Simplify [scheduler] allowed_run_id_pattern."):
        matches = pattern and re.match(pattern, run_id) and not run_id.endswith("\n")
    if not (matches or _GENERATED_ID.fullmatch(run_id)):
        raise UserError(
            f"The run id {run_id!r} does not match [scheduler] allowed_run_id_pattern, {pattern}."
        )
    prefix, separator, _ = run_id.partition("__")
    if run_type is RunType.MANUAL and separator and prefix in set(RunType) - {run_type}:
        raise UserError(f"The run id {run_id!r} is kept for {prefix} runs. Choose another prefix.")


def _check_partition_key(command: TriggerRun, timetable: Timetable) -> None:
    key = command.partition_key
    if key is None:
        return
    if not (timetable.partitioned or getattr(timetable, "partitioned_at_runtime", False)):
        raise UserError(f"Dag {command.dag_id!r} is not partitioned, and takes no partition key.")
    if not key.strip() or len(key) > _LONGEST_ID:
        raise UserError(f"A partition key must have 1 to {_LONGEST_ID} characters, not all blank.")
