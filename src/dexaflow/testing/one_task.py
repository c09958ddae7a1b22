"""Runs one task of a Dag, with given XComs in place of the tasks before it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from msgspec import structs

from dexaflow.model.commands import TriggerRun
from dexaflow.model.data import RETURN_KEY
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.spec import DagSpec, Literals, TaskSpec
from dexaflow.model.states import TaskState, TriggerRule
from dexaflow.runtime.inline.results import DagRun, TaskInstance
from dexaflow.runtime.inline.worker import Pushes
from dexaflow.testing.dag_test import NOW, run_inline, trigger_of
from dexaflow.workspace.problems import suggestion


def run_task(
    dag: Any,
    task_id: str,
    upstream: Mapping[str, Any] | None = None,
    *,
    run_conf: dict[str, Any] | None = None,
    logical_date: datetime | None = NOW,
) -> Any:
    """Gives what the task returns, and raises what it raises. A mapped task gives a list.

    `upstream` has the return values of other tasks, by their ids, with a list for a mapped one.
    """
    pushes = {
        other: [{RETURN_KEY: each} for each in (value if _is_mapped(dag, other) else [value])]
        for other, value in (upstream or {}).items()
    }
    instances = run_alone(dag, task_id, trigger_of(dag, run_conf, logical_date), pushes)
    for instance in instances:
        if instance.error:
            raise instance.error
        if instance.state not in (TaskState.SUCCESS, TaskState.SKIPPED):
            raise UserError(
                f"Task {task_id!r} ended as {instance.state}. "
                f"{instance.state_reason or 'Is a value that it maps over missing?'}"
            )
    if _is_mapped(dag, task_id):
        return [instance.xcom_pull() for instance in instances if instance.map_index >= 0]
    return instances[-1].xcom_pull()


def run_alone(dag: Any, task_id: str, trigger: TriggerRun, pushes: Pushes) -> list[TaskInstance]:
    """The task's instances. It has no retries, and the Dag's own callbacks are not called."""
    _task(dag, task_id)

    def shape(spec: DagSpec) -> DagSpec:
        tasks = tuple(_shaped(task, task_id, pushes) for task in spec.tasks)
        return structs.replace(
            spec, tasks=tasks, callbacks=frozenset(), deadlines=(), fail_fast=False
        )

    run: DagRun = run_inline(dag, trigger, shape, pushes=pushes, only_task=task_id)
    return [instance for instance in run.task_instances if instance.task_id == task_id]


def _shaped(task: TaskSpec, chosen: str, pushes: Pushes) -> TaskSpec:
    task = structs.replace(
        task, trigger_rule=TriggerRule.ALL_DONE, retries=0, start_date=None, end_date=None
    )
    if task.task_id == chosen:
        return task
    instances = pushes.get(task.task_id, ())
    return structs.replace(
        task,
        is_empty=not instances,
        expansion=task.expansion and Literals(len(instances)),
        start_trigger=None,
        callbacks=frozenset(),
        outlets=(),
    )


def _is_mapped(dag: Any, task_id: str) -> bool:
    return bool(_task(dag, task_id).get_needs_expansion())


def _task(dag: Any, task_id: str) -> Any:
    if task_id not in dag.task_dict:
        hint = suggestion(task_id, dag.task_dict)
        raise NotFoundError(f"Dag {dag.dag_id!r} has no task {task_id!r}. {hint}")
    return dag.task_dict[task_id]
