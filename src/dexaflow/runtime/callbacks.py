"""Runs the callbacks that no task's own process can: a Dag's, a dead task's and a deadline's."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from airflow.sdk.api.datamodels._generated import DagRun, TaskInstanceState
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.context import set_current_context
from msgspec import to_builtins

from dexaflow.model.errors import UserError
from dexaflow.model.protocol import CallbackWork
from dexaflow.model.spec import CallbackKind
from dexaflow.runtime import deadlines
from dexaflow.runtime.describe.dag import RUN_HOOKS, as_list
from dexaflow.runtime.loading import DagFile
from dexaflow.runtime.tasks import log, runtime_instance, tell_listeners

_STATES = {
    CallbackKind.SUCCESS: "success",
    CallbackKind.FAILURE: "failed",
    CallbackKind.RETRY: "up_for_retry",
    CallbackKind.SKIPPED: "skipped",
}

_Calls = Iterator[Callable[[], object]]


class _RunForListeners(DagRun):
    queued_at: datetime | None
    version_number: int | None


def run_callback(loaded: DagFile, work: CallbackWork) -> bool:
    """False if one of the calls failed. The others are made all the same."""
    plan = _of_deadline if work.deadline else _of_task if work.of_task else _of_dag
    try:
        return all([_call(call) for call in plan(loaded, work)])  # noqa: C419 (no short cut)
    except UserError as error:
        log.error(str(error))
    except Exception:
        log.exception("The callback's context could not be made.")
    return False


def _call(call: Callable[[], object]) -> bool:
    try:
        call()
    except UserError as error:
        log.error(str(error))
        return False
    except Exception:
        log.exception("Callback failed")
        return False
    return True


def _of_dag(loaded: DagFile, work: CallbackWork) -> _Calls:
    dag = loaded.dag(work.run.dag_id)
    fields = to_builtins(work.run, builtin_types=(datetime,))
    fields |= {"queued_at": work.queued_at, "version_number": work.version_number}
    dag_run = _RunForListeners.model_validate(fields)
    yield partial(tell_listeners, RUN_HOOKS[work.kind], dag_run=dag_run, msg=work.reason or "")
    context = {"dag": dag, "dag_run": dag_run, "run_id": work.run.run_id}
    if work.startup and (task := dag.task_dict.get(work.startup.ti.task_id)):
        state = _STATES.get(work.kind, "running")
        context = runtime_instance(loaded, task, work.startup, state).get_template_context()
    context["reason"] = work.reason
    for callback in as_list(getattr(dag, f"on_{work.kind}_callback", None)):
        yield partial(callback, context)


def _of_task(loaded: DagFile, work: CallbackWork) -> _Calls:
    assert work.startup
    task = loaded.dag(work.run.dag_id).get_task(work.startup.ti.task_id)
    ti = runtime_instance(loaded, task, work.startup, _STATES[work.kind])
    has_failed = work.kind in (CallbackKind.FAILURE, CallbackKind.RETRY)
    error = Exception(work.reason or "The task failed.") if has_failed else None
    context = ti.get_template_context()
    with set_current_context(context):
        for callback in as_list(getattr(task, f"on_{work.kind}_callback")):
            yield partial(callback, context)
        if error:
            tell_listeners(
                "on_task_instance_failed",
                previous_state=TaskInstanceState.RUNNING,
                task_instance=ti,
                error=error,
            )
            if getattr(task, f"email_on_{work.kind}"):
                task_runner._send_error_email_notification(task, ti, context, error, log)


def _of_deadline(loaded: DagFile, work: CallbackWork) -> _Calls:
    yield partial(deadlines.call_back, loaded.dag(work.run.dag_id), work)
