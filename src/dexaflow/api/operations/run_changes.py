"""Triggering, marking and deleting runs."""

from typing import Literal, Self

from pydantic import model_validator

from dexaflow.api.bulk import BulkBody, Step, Update, run_bulk
from dexaflow.api.call import Call
from dexaflow.api.finding import DAG, EVERY, RUN, find_dag, find_run
from dexaflow.api.inputs import Body, Moment, Note, PlainObject, UpdateMask, ZonedMoment
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json
from dexaflow.api.views.runs import run_view
from dexaflow.model.access import Role
from dexaflow.model.commands import (
    DeleteRun,
    MarkRun,
    SetRunNote,
    SetSchedulingState,
    TriggerRun,
)
from dexaflow.model.dag import ImportFailure
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.run import Run, RunKey
from dexaflow.model.states import RunState, RunType, SchedulingState, TriggeredBy
from dexaflow.model.timetable import DataInterval
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.timetables import shaped_by_timetable
from dexaflow.store.browse.dags import VERSIONS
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
        run = named_run(call, dag_id, entity)
        given = [
            name
            for name in action.update_mask or ("state", "note")
            if getattr(entity, name, None) is not None
        ]
        return lambda: [".".join(_patch(call, run, entity, given).key if given else run.key)]

    def delete(entity: str | BulkRun, _: object) -> Step:
        key = named_run(call, dag_id, entity).key
        return lambda: [".".join(_delete(call, key))]

    return run_bulk(body, {"update": update, "delete": delete})


def named_run(call: Call, dag_id: str, entity: str | BulkRun) -> Run:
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
