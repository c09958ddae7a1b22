"""`dag.test()`."""

import json
import os
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import structs

from dexaflow.model.commands import TriggerRun
from dexaflow.model.errors import UserError
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import TriggeredBy
from dexaflow.runtime.inline import dags, process_state
from dexaflow.runtime.inline.results import DagRun
from dexaflow.runtime.inline.worker import Pushes
from dexaflow.testing import active_project
from dexaflow.testing.inline_run import InlineRun
from dexaflow.testing.printing import StatePrinter

NOW: Any = object()
"""The default logical date. `None` gives a run without one."""

_FILE_BACKEND = "airflow.secrets.local_filesystem.LocalFilesystemBackend"

_File = str | os.PathLike[str] | None


def dag_test(
    dag: Any,
    run_after: datetime | None = None,
    logical_date: datetime | None = NOW,
    run_conf: dict[str, Any] | None = None,
    conn_file_path: _File = None,
    variable_file_path: _File = None,
    use_executor: bool = False,
    mark_success_pattern: re.Pattern[str] | str | None = None,
) -> DagRun:
    trigger = trigger_of(dag, run_conf, logical_date, run_after)
    environ = _secret_files(connections=conn_file_path, variables=variable_file_path)

    def shape(spec: DagSpec) -> DagSpec:
        return _marked(spec, mark_success_pattern) if mark_success_pattern is not None else spec

    if use_executor:
        from dexaflow.testing.processes import run_in_processes

        with process_state.overlaid(os.environ, environ):
            return DagRun(dag, run_in_processes(Path(dag.fileloc), trigger))
    return run_inline(dag, trigger, shape, environ=environ)


def trigger_of(
    dag: Any, conf: dict[str, Any] | None, logical_date: Any, run_after: datetime | None = None
) -> TriggerRun:
    dags.check_conf(dag, conf or {})
    try:
        # As on Airflow, tasks get what is left of it after a trip through the database.
        conf = json.loads(json.dumps(conf or {}))
    except (TypeError, ValueError) as error:
        raise UserError(f"run_conf must be made of JSON's types: {error}.") from None
    return TriggerRun(
        dag_id=dag.dag_id,
        triggered_by=TriggeredBy.TEST,
        user="dag_test",
        conf=conf or {},
        logical_date=dags.moment(dags.now() if logical_date is NOW else logical_date),
        run_after=dags.moment(run_after),
    )


def run_inline(
    dag: Any,
    trigger: TriggerRun,
    shape: Callable[[DagSpec], DagSpec],
    *,
    pushes: Pushes | None = None,
    environ: Mapping[str, str] | None = None,
    only_task: str | None = None,
) -> DagRun:
    with (
        active_project.activated(Path(dag.fileloc)) as codebase,
        process_state.for_a_run(environ or {}),
    ):
        inline = InlineRun(codebase, pushes or {}, StatePrinter(only_task))
        return DagRun(dag, inline.run(dag, trigger, shape))


def _marked(spec: DagSpec, pattern: re.Pattern[str] | str) -> DagSpec:
    """The engine lets an empty task succeed without running it."""
    tasks = tuple(
        structs.replace(task, is_empty=True, start_trigger=None)
        if re.fullmatch(pattern, task.task_id)
        else task
        for task in spec.tasks
    )
    return structs.replace(spec, tasks=tasks)


def _secret_files(**files: _File) -> dict[str, str]:
    paths = {f"{kind}_file_path": Path(file).absolute() for kind, file in files.items() if file}
    for path in paths.values():
        if not path.is_file():
            raise UserError(f"dag.test() was given the file {path}, which does not exist.")
    if not paths:
        return {}
    return {
        "AIRFLOW__SECRETS__BACKEND": _FILE_BACKEND,
        "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps(paths, default=str),
    }
