"""Runs or renders one task in this process, and prints what came of it."""

import io
import pdb
from collections import defaultdict
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

from msgspec import json, structs

from dexaflow.model.commands import TriggerRun
from dexaflow.model.data import BRANCH_KEY
from dexaflow.model.errors import NotFoundError
from dexaflow.model.exit_codes import RUN_FAILED
from dexaflow.model.states import RunType, TaskState
from dexaflow.model.task_test import RunContext, TaskTest
from dexaflow.model.timetable import DataInterval
from dexaflow.runtime.inline import import_hooks, process_state, secrets
from dexaflow.runtime.inline.masking import masked
from dexaflow.runtime.inline.results import TaskInstance, xcom_value
from dexaflow.runtime.inline.worker import Pushes
from dexaflow.testing.dag_bag import DagBag
from dexaflow.testing.dag_test import trigger_of
from dexaflow.testing.one_task import run_alone


def show_outcome(file: Path, request: TaskTest) -> int:
    """Gives the exit status. The file's project must be the active one."""
    import_hooks.keep_secrets_in_memory()
    secrets.variables.update((each.key, each) for each in request.variables)
    secrets.connections.update((each.conn_id, each) for each in request.connections)
    bag = DagBag(file)
    if not (dag := bag.get_dag(request.dag_id)):
        raise NotFoundError(f"{file} does not give the Dag {request.dag_id!r}.")
    trigger, pushes = _trigger(dag, request.run), _pushes(dag, request.run)
    with ExitStack() as stack:
        if request.only_render:
            stack.enter_context(process_state.only_rendering())
            stack.enter_context(redirect_stdout(io.StringIO()))  # It would say "skipped".
        instances = run_alone(dag, request.task_id, trigger, pushes)
    for instance in instances:
        if request.only_render and instance.state == TaskState.SKIPPED:
            _print_fields(instance)
        elif instance.state == TaskState.SUCCESS:
            print(masked(f"{_name(instance)} returned {instance.xcom_pull()!r}"))
        elif instance.state == TaskState.UPSTREAM_FAILED:
            print(f"{_name(instance)} has nothing to map over. Name a run with --run.")
        elif instance.error and request.debug:
            pdb.post_mortem(instance.error.__traceback__)
    if request.results_file:
        results = [_result(instance, request.only_render) for instance in instances]
        Path(request.results_file).write_bytes(json.encode(results, enc_hook=repr))
    is_fine = all(each.state in (TaskState.SUCCESS, TaskState.SKIPPED) for each in instances)
    return 0 if is_fine else RUN_FAILED


def _trigger(dag: Any, run: RunContext) -> TriggerRun:
    start, end = run.data_interval_start, run.data_interval_end
    return structs.replace(
        trigger_of(dag, run.conf, run.logical_date, run.run_after),
        run_id=run.dag_run_id,
        run_type=RunType(run.run_type),
        data_interval=DataInterval(start, end) if start and end else None,
        partition_key=run.partition_key,
    )


def _pushes(dag: Any, run: RunContext) -> Pushes:
    """Of a task in a loop, the last iteration's values count."""
    by_index: dict[str, dict[int, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    for xcom in run.xcoms:
        # What a branch chose would skip the task, which has been asked for by name.
        if xcom.task_id in dag.task_dict and xcom.key != BRANCH_KEY:
            values = by_index[xcom.task_id][max(xcom.map_index, 0)]
            values[xcom.key] = xcom_value(xcom.key, xcom.value)
    return {task: [each[i] for i in range(max(each) + 1)] for task, each in by_index.items()}


def _result(instance: TaskInstance, only_render: bool) -> dict[str, Any]:
    outcome = {"state": instance.state, "return_value": instance.xcom_pull()}
    return {
        "task_id": instance.task_id,
        "map_index": instance.map_index,
        "rendered_fields": instance.rendered_fields,
        "error": None if only_render and instance.state == TaskState.SKIPPED else instance.error,
    } | ({} if only_render else outcome)


def _print_fields(instance: TaskInstance) -> None:
    if not instance.rendered_fields:
        print(f"{_name(instance)} has no templated fields.")
    for field, value in instance.rendered_fields.items():
        text = value if isinstance(value, str) else json.format(json.encode(value).decode())
        print(f"# {_name(instance)}: {field}\n{text}\n")


def _name(instance: TaskInstance) -> str:
    return str(instance.task_id) + (f"[{instance.map_index}]" if instance.map_index >= 0 else "")
