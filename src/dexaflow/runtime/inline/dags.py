"""Makes Dags ready to be run in this process."""

import os
import threading
from contextlib import ExitStack
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any

import structlog
from airflow.dag_processing.bundles.local import LocalDagBundle
from airflow.sdk import timezone
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.timeout import timeout

from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import UserError
from dexaflow.model.spec import DagSpec
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.describe import describe_dag
from dexaflow.runtime.inline.process_state import signals_kept
from dexaflow.runtime.loading import DagFile, import_time_limit, load_file
from dexaflow.runtime.parsing import describe_file


def load(codebase: Codebase, file: Path) -> DagFile:
    """It has only the Dags that Lite would take, and a problem for each of the others."""
    with ExitStack() as stack:
        seconds = import_time_limit(file)
        if seconds and threading.current_thread() is threading.main_thread():
            stack.enter_context(signals_kept())
            stack.enter_context(timeout(seconds, f"The import took longer than {seconds:g} s"))
        loaded = load_file(codebase, os.path.relpath(file, codebase.dags_folder))
    usable = {dag.spec.dag_id for dag in describe_file(loaded).dags}
    loaded.dags = {dag_id: dag for dag_id, dag in loaded.dags.items() if dag_id in usable}
    return loaded


def adopt(codebase: Codebase, dag: Any) -> tuple[DagFile, DagSpec]:
    """For a Dag that is in hand, as it is now."""
    sdk_patches.load_plugins()
    dag.validate()
    dag.check_cycle()
    task_runner.check_xcom_backend_supports_loops(dag)
    task_runner._register_deserialization_allowed_classes(dag, structlog.get_logger("task"))
    bundle = LocalDagBundle(name=codebase.key, path=codebase.dags_folder)
    return DagFile(codebase, Path(dag.fileloc), bundle, {dag.dag_id: dag}), describe_dag(dag)


def check_conf(dag: Any, conf: dict[str, Any]) -> None:
    """Raises Airflow's own `ParamValidationError`, which tests expect."""
    params = deepcopy(dag.params)
    params.update(conf)
    params.validate()


def now() -> Any:
    """By the tasks' clock, which a test may have set."""
    return timezone.utcnow()


def moment(value: Any) -> datetime | None:
    """A plain datetime. One with no zone is in Airflow's default zone."""
    if value is None:
        return None
    if not isinstance(value, datetime):
        raise UserError(f"A run's date must be a datetime, and {value!r} is not one.")
    return datetime.fromisoformat(timezone.coerce_datetime(value).isoformat())
