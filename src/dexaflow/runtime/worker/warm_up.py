"""Runs dummy tasks in the first template, so that no real one pays for a first time.

That covers lazy imports, caches and the interpreter's specialisation of bytecode. The dummies
call nothing of the user's: no plugin, listener, policy or XCom backend.
"""

import os
import signal
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from airflow.sdk._shared.module_loading import entry_points_with_dist
from airflow.sdk.bases.xcom import BaseXCom
from airflow.sdk.configuration import conf
from airflow.sdk.execution_time.xcom import XCom

from dexaflow.model.codebase import Codebase
from dexaflow.model.sdk.startup import (
    BundleInfo,
    DagRunResult,
    StartupDetails,
    TryContext,
    TryIdentity,
)
from dexaflow.model.states import RunState, RunType
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.loading import DagFile, load_file
from dexaflow.runtime.parsing import describe_file
from dexaflow.runtime.tasks import run_task
from dexaflow.runtime.worker import logs
from dexaflow.runtime.worker.environ import SavedEnviron

_ROUNDS = 4
_DAG_ID = "warm_up"


class _Answers:
    """Stands in for the agent, and takes the same way through the SDK's encoding."""

    def __init__(self, comms: Any) -> None:
        self._comms = comms

    def send(self, msg: Any) -> Any:
        self._comms._make_frame(msg).as_bytes()
        answers = {
            "GetXCom": {"type": "XComResult", "key": "key", "value": [1, 2]},
            "GetXComListItem": {"type": "XComResult", "key": "key", "value": [2, 1]},
            "GetXComSequenceSlice": {"type": "XComSequenceSliceResult", "root": [{"a": 1}]},
        }
        answer = answers.get(msg.type)
        return answer and self._comms.body_decoder.validate_python(answer)


def warm_up(comms: Any) -> None:
    list(entry_points_with_dist("airflow.plugins"))
    if _is_observed():
        return
    environ = SavedEnviron()
    with sdk_patches.without_extensions(), sdk_patches.talking_to(_Answers(comms)), logs.muted():
        folder = str(Path(__file__).parent)
        codebase = Codebase(key=_DAG_ID, python="", root=folder, dags_folder=folder)
        for _ in range(2):
            loaded = load_file(codebase, "warm_up_dag.py")
            describe_file(loaded)
        sdk_patches.work_ahead(loaded.dag(_DAG_ID), {})
        for _ in range(_ROUNDS):
            _run_all(loaded)
    environ.restore()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _is_observed() -> bool:
    """Whether a task cannot run without the user's own code or monitoring hearing of it."""
    return (
        XCom is not BaseXCom
        or conf.getboolean("sentry", "sentry_on", fallback=False)
        or bool(conf.get("core", "default_impersonation", fallback=None))
        or "AIRFLOW__CORE__HOSTNAME_CALLABLE" in os.environ
    )


def _run_all(loaded: DagFile) -> None:
    for task in loaded.dag(_DAG_ID).tasks:
        run_task(loaded, _startup(task.task_id, 0 if task.is_mapped else -1))


def _startup(task_id: str, map_index: int) -> StartupDetails:
    now = datetime.now(UTC)
    run = DagRunResult(
        dag_id=_DAG_ID,
        run_id=_DAG_ID,
        state=RunState.RUNNING,
        run_type=RunType.MANUAL,
        logical_date=now,
        data_interval_start=now,
        data_interval_end=now,
        run_after=now,
        start_date=now,
        end_date=None,
        clear_number=0,
        conf={},
        triggering_user_name=None,
        partition_key=None,
        partition_date=None,
        note=None,
    )
    identity = TryIdentity(
        id=uuid4(),
        dag_id=_DAG_ID,
        run_id=_DAG_ID,
        task_id=task_id,
        try_number=1,
        dag_version_id=uuid4(),
        map_index=map_index,
        region_id=None,
        region_index=None,
        queue="default",
    )
    return StartupDetails(
        ti=identity,
        ti_context=TryContext(dag_run=run, max_tries=0),
        dag_rel_path="",
        bundle_info=BundleInfo(_DAG_ID),
        start_date=now,
    )
