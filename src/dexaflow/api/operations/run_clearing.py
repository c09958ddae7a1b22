"""Clearing runs, by their ids or by their partitions."""

from datetime import datetime
from typing import Self

from pydantic import model_validator

from dexaflow.api.call import Call
from dexaflow.api.finding import DAG, EVERY, RUN, find_run, find_version
from dexaflow.api.inputs import Body, Note
from dexaflow.api.operations.run_changes import BulkRun, named_run
from dexaflow.api.operations.runs import partition_zone
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection, cursor_collection
from dexaflow.api.views.instances import instance_views
from dexaflow.api.views.runs import run_view, run_views
from dexaflow.model.access import Role
from dexaflow.model.commands import ClearRun, ForgetPartition, SetRunNote
from dexaflow.model.errors import UserError
from dexaflow.model.run import Run, RunKey
from dexaflow.model.states import TaskState
from dexaflow.scheduler.batch import Batch
from dexaflow.store.browse.instances import TRIES
from dexaflow.store.browse.runs import RUNS, in_partitions

routes = Routes()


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
    named = [named_run(call, dag_id, entry) for entry in body.dag_runs]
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
