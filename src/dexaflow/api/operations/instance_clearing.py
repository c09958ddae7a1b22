"""Clearing task instances, so that they run again."""

from typing import Annotated, Self
from uuid import UUID

from pydantic import Field, model_validator

from dexaflow.api.call import Call
from dexaflow.api.finding import DAG
from dexaflow.api.inputs import Body, Index, Note, ZonedMoment
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json
from dexaflow.api.views.instances import instance_collection
from dexaflow.model.access import Role
from dexaflow.model.commands import ClearTasks
from dexaflow.model.run import TaskInstance, TaskSelector
from dexaflow.scheduler.batch import Batch
from dexaflow.store.lookups import clear_task_state

routes = Routes()


class ClearBody(Body):
    dry_run: bool = True
    dag_run_id: str | None = None
    start_date: ZonedMoment | None = None
    end_date: ZonedMoment | None = None
    task_ids: Annotated[list[str | tuple[str, Index]], Field(min_length=1)] | None = None
    task_group_id: str | None = None
    task_instance_ids: Annotated[frozenset[UUID], Field(min_length=1)] | None = None
    whole_expansion_ids: frozenset[UUID] = frozenset()
    only_failed: bool = True
    only_running: bool = False
    include_upstream: bool = False
    include_downstream: bool = False
    include_future: bool = False
    include_past: bool = False
    include_later_loop_iterations: bool = True
    reset_dag_runs: bool = True
    run_on_latest_version: bool | None = None
    prevent_running_task: bool = False
    keep_task_state: bool = False
    note: Note | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        ids, start, end = self.task_instance_ids, self.start_date, self.end_date
        selections = (self.task_ids, self.task_group_id, ids)
        in_one_run = self.dag_run_id and not (self.include_past or self.include_future)
        both = self.only_running and self.only_failed and "only_failed" in self.model_fields_set
        rules = {
            "only_failed and only_running exclude each other": both,
            "end_date is before start_date": start and end and end < start,
            "give either dag_run_id or dates": self.dag_run_id and (start or end),
            "give only one of task_ids, task_group_id and task_instance_ids": selections.count(None)
            < 2,
            "task_instance_ids needs a dag_run_id, and no other runs": ids and not in_one_run,
            "whole_expansion_ids must be among task_instance_ids": self.whole_expansion_ids
            - (ids or set()),
        }
        if broken := [rule for rule, is_broken in rules.items() if is_broken]:
            raise ValueError("; ".join(broken))
        return self


@routes.post(DAG + "/clearTaskInstances", Role.OPERATOR)
def post_clear_task_instances(call: Call, dag_id: str, body: ClearBody) -> Json:
    tasks = ([task] if isinstance(task, str) else task for task in body.task_ids or ())
    command = ClearTasks(
        dag_id=dag_id,
        run_id=body.dag_run_id,
        earliest=body.start_date,
        latest=body.end_date,
        past=body.include_past,
        future=body.include_future,
        tasks=tuple(TaskSelector(*task) for task in tasks) or None,
        group_id=body.task_group_id,
        try_ids=body.task_instance_ids,
        whole_expansion_ids=body.whole_expansion_ids,
        upstream=body.include_upstream,
        downstream=body.include_downstream,
        later_iterations=body.include_later_loop_iterations,
        only_failed=body.only_failed,
        only_running=body.only_running,
        reset_runs=body.reset_dag_runs,
        run_on_latest_version=body.run_on_latest_version,
        prevent_running=body.prevent_running_task,
        note=body.note,
        dry_run=body.dry_run,
    )

    def clear(batch: Batch) -> list[TaskInstance]:
        cleared = batch.command(command)
        for instance in [] if body.keep_task_state else cleared:
            clear_task_state(batch.transaction, instance)
        return cleared

    return instance_collection(call, call.ask(command) if body.dry_run else call.edit(clear))
