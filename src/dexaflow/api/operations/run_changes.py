"""Triggering, marking, clearing and deleting runs."""

from datetime import datetime
from typing import Literal, Self

from pydantic import model_validator

from dexaflow.api.bulk import BulkBody, Step, Update, run_bulk
from dexaflow.api.call import Call
from dexaflow.api.finding import DAG, EVERY, RUN, find_dag, find_run, find_version
from dexaflow.api.inputs import Body, Moment, Note, PlainObject, UpdateMask, ZonedMoment
from dexaflow.api.operations.runs import partition_zone
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection, cursor_collection
from dexaflow.api.views.instances import instance_views
from dexaflow.api.views.runs import run_view, run_views
from dexaflow.model.access import Role
from dexaflow.model.commands import (
    ClearRun,
    DeleteRun,
    ForgetPartition,
    MarkRun,
    SetRunNote,
    SetSchedulingState,
    TriggerRun,
)
from dexaflow.model.dag import ImportFailure
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.run import Run, RunKey
from dexaflow.model.states import RunState, RunType, SchedulingState, TaskState, TriggeredBy
from dexaflow.model.timetable import DataInterval
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.timetables import shaped_by_timetable
from dexaflow.store.browse.dags import VERSIONS
from dexaflow.store.browse.instances import TRIES
from dexaflow.store.browse.runs import RUNS, in_partitions
from dexaflow.store.retention import ids_in

routes = Routes()


class TriggerBody(Body):
    logical_date: ZonedMoment | None
    dag_run_id: str | None = None
    data_interval_start: ZonedMoment | None = None
    data_interval_end: ZonedMoment | None = None
    run_after: Moment | None = None
    conf: PlainObject | None = None
    note: Note | None = None
    partition_key: str | None = None
    bundle_version: str | None = None
    drain_dag: bool = False

    @model_validator(mode="after")
    def _has_whole_interval(self) -> Self:
        if (self.data_interval_start is None) != (self.data_interval_end is None):
            raise ValueError("give both data_interval_start and data_interval_end, or neither")
        return self


class RunPatch(Body):
    state: Literal["queued", "success", "failed"] | None = None
    note: Note | None = None


class BulkRun(RunPatch):
    dag_run_id: str
    dag_id: str | None = None


class ClearBody(Body):
    dry_run: bool = True
    only_failed: bool = False
    only_new: bool = False
    run_on_latest_version: bool | None = None
    note: Note | None = None

    @model_validator(mode="after")
    def _narrows_once(self) -> Self:
        if self.only_failed and self.only_new:
            raise ValueError("only_new and only_failed exclude each other")
        return self


class Partitions(Body):
    partition_key: str | None = None
    partition_date_start: datetime | None = None
    partition_date_end: datetime | None = None

    def check_selection(self, other: str, is_given: bool) -> None:
        by_date = bool(self.partition_date_start or self.partition_date_end)
        if is_given + by_date + (self.partition_key is not None) != 1:
            raise ValueError(f"give exactly one of {other}, partition_key and a window of dates")
        if any(not 1 < date.year < 9999 for date in self._window if date):
            raise ValueError("the date is out of range")

    def runs(self, call: Call, dag_id: str) -> list[Run]:
        zone = partition_zone(find_version(call, dag_id).spec.timetable)
        if self.partition_key is not None:
            return RUNS.all(call.tx, dag_id=dag_id, partition_key=self.partition_key)
        start, end = (date and date.replace(tzinfo=zone) for date in self._window)
        return in_partitions(call.tx, dag_id, start, end)

    @property
    def _window(self) -> tuple[datetime | None, datetime | None]:
        return self.partition_date_start, self.partition_date_end


class ClearManyBody(ClearBody, Partitions):
    dag_runs: list[BulkRun] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _selects_once(self) -> Self:
        self.check_selection("dag_runs", bool(self.dag_runs))
        return self


class ClearPartitionsBody(Partitions):
    run_id: str | None = None
    clear_task_instances: bool = False
    dry_run: bool = True

    @model_validator(mode="after")
    def _selects_once(self) -> Self:
        self.check_selection("run_id", self.run_id is not None)
        return self


@routes.post(DAG + "/dagRuns", Role.OPERATOR)
def trigger_dag_run(call: Call, dag_id: str, body: TriggerBody) -> Json:
    return start_run(call, dag_id, body, RunType.MANUAL)


def start_run(call: Call, dag_id: str, body: TriggerBody, run_type: RunType) -> Json:
    dag = find_dag(call, dag_id)
    if call.tx.get(ImportFailure, dag.project, dag.file):
        raise UserError(f"Dag {dag_id!r} has an import error in {dag.file}. Fix that first.")
    version = None
    if bundle := body.bundle_version:
        version = VERSIONS.first(call.tx, "-version_number", dag_id=dag_id, bundle_version=bundle)
        if not version:
            raise NotFoundError(f"Dag {dag_id!r} has no version with bundle_version {bundle!r}.")
    start, end = body.data_interval_start, body.data_interval_end
    command = TriggerRun(
        dag_id=dag_id,
        run_type=run_type,
        run_id=body.dag_run_id or None,
        triggered_by=TriggeredBy.UI if "referer" in call.request.headers else TriggeredBy.REST_API,
        user=call.user.username,
        logical_date=body.logical_date,
        run_after=body.run_after,
        data_interval=DataInterval(start, end) if start and end and body.logical_date else None,
        partition_key=body.partition_key,
        conf=body.conf or {},
        note=body.note or None,
        version_id=version.id if version else None,
    )
    running = version or call.version(dag.version_id)
    call.release()
    command = shaped_by_timetable(call.services.scheduler, running, command)

    def trigger(batch: Batch) -> Run:
        run = batch.command(command)
        if body.drain_dag:
            batch.command(SetSchedulingState(dag_id, SchedulingState.DRAINING))
        return run

    return run_view(call, call.edit(trigger))


@routes.patch(RUN, Role.OPERATOR)
def patch_dag_run(
    call: Call, dag_id: str, dag_run_id: str, body: RunPatch, update_mask: UpdateMask = None
) -> Json:
    return run_view(call, _patch(call, find_run(call, dag_id, dag_run_id), body, update_mask))


@routes.delete(RUN, Role.OPERATOR, status=204)
def delete_dag_run(call: Call, dag_id: str, dag_run_id: str) -> None:
    _delete(call, RunKey(dag_id, dag_run_id))


@routes.patch(DAG + "/dagRuns", Role.OPERATOR)
def bulk_dag_runs(call: Call, dag_id: str, body: BulkBody[BulkRun]) -> Json:
    def update(entity: BulkRun, action: Update[BulkRun]) -> Step:
        run = _named_run(call, dag_id, entity)
        given = [
            name
            for name in action.update_mask or ("state", "note")
            if getattr(entity, name, None) is not None
        ]
        return lambda: [".".join(_patch(call, run, entity, given).key if given else run.key)]

    def delete(entity: str | BulkRun, _: object) -> Step:
        key = _named_run(call, dag_id, entity).key
        return lambda: [".".join(_delete(call, key))]

    return run_bulk(body, {"update": update, "delete": delete})


@routes.post(RUN + "/clear", Role.OPERATOR)
def clear_dag_run(call: Call, dag_id: str, dag_run_id: str, body: ClearBody) -> Json:
    run = find_run(call, dag_id, dag_run_id)
    if body.dry_run:
        return collection("task_instances", _would_clear(call, run, body))
    return run_view(call, call.edit(lambda batch: _clear(batch, run.key, body)))


@routes.post(DAG + "/clearDagRuns", Role.OPERATOR)
def clear_dag_runs(call: Call, dag_id: str, body: ClearManyBody) -> Json:
    if dag_id != EVERY and any(entry.dag_id not in (None, dag_id) for entry in body.dag_runs):
        raise UserError(f"Every run must be of Dag {dag_id!r}. Put `~` in the path for several.")
    named = [_named_run(call, dag_id, entry) for entry in body.dag_runs]
    runs = {run.key: run for run in named or body.runs(call, dag_id)}
    if body.dry_run:
        views = [view for run in runs.values() for view in _would_clear(call, run, body)]
        return collection("task_instances", views)
    cleared = call.edit(lambda batch: [_clear(batch, key, body) for key in runs])
    return cursor_collection("dag_runs", run_views(call, cleared))


@routes.post(DAG + "/clearPartitions", Role.OPERATOR)
def clear_dag_run_partitions(call: Call, dag_id: str, body: ClearPartitionsBody) -> Json:
    runs = body.runs(call, dag_id) if body.run_id is None else [find_run(call, dag_id, body.run_id)]
    partitioned = [run for run in runs if run.partition_key is not None or run.partition_date]
    rerun = runs if body.clear_task_instances else []
    instances = sum(len(TRIES.all(call.tx, **run.key._asdict(), is_current=True)) for run in rerun)
    commands = (
        [ForgetPartition(run.key) for run in partitioned],
        [ClearRun(run.key) for run in rerun],
    )
    if not body.dry_run:
        call.edit(lambda batch: [batch.command(each) for some in commands for each in some])
    return {
        "dag_runs_cleared": len(partitioned),
        "task_instances_cleared": instances,
        "dry_run": body.dry_run,
    }


def _named_run(call: Call, dag_id: str, entity: str | BulkRun) -> Run:
    key = (
        (dag_id, entity)
        if isinstance(entity, str)
        else (entity.dag_id or dag_id, entity.dag_run_id)
    )
    if EVERY in key:
        raise UserError(
            f"With `~` in the path, each run needs its dag_id, and {key[1]!r} has none."
        )
    return find_run(call, *key)


def _patch(call: Call, run: Run, body: RunPatch, mask: list[str] | None) -> Run:
    given = body.model_fields_set.intersection(mask or body.model_fields_set)

    def change(batch: Batch) -> Run:
        changed = run
        if "note" in given:
            changed = batch.command(SetRunNote(run.key, body.note or None))
        if "state" in given and body.state:
            changed = batch.command(MarkRun(run.key, RunState(body.state)))
        return changed

    return call.edit(change)


def _delete(call: Call, key: RunKey) -> RunKey:
    tries, callbacks = ids_in(call.tx, *key)
    call.submit(DeleteRun(key))
    call.remove_logs(tries + callbacks)
    return key


def _clear(batch: Batch, key: RunKey, body: ClearBody) -> Run:
    run = batch.command(ClearRun(key, body.only_failed, body.only_new, body.run_on_latest_version))
    return run if body.note is None else batch.command(SetRunNote(key, body.note or None))


def _would_clear(call: Call, run: Run, body: ClearBody) -> list[Json]:
    states = [TaskState.FAILED, TaskState.UPSTREAM_FAILED] if body.only_failed else None
    instances = TRIES.all(call.tx, **run.key._asdict(), is_current=True, state=states)
    if not body.only_new:
        return instance_views(call, instances)
    tasks = {task.task_id for task in find_version(call, run.dag_id).spec.tasks}
    new = sorted(tasks - {instance.task_id for instance in instances})
    return [{"task_id": task_id, "task_display_name": task_id} for task_id in new]
