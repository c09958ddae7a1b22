"""Callbacks. Each notes its call in a Variable, and a sensor gathers the notes into an XCom."""

import os
import signal
from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, BaseNotifier, BaseOperator, PokeReturnValue, Variable, task
from airflow.sdk.exceptions import AirflowSkipException
from conformance_plugin import ScriptedTrigger


def note(event):
    def callback(context):
        ti = context["ti"]
        error = type(context["exception"]).__name__ if context.get("exception") else None
        Variable.set(f"{ti.dag_id}.{ti.task_id}.{event}.{ti.try_number}", str(error))

    return callback


EVENTS = ("execute", "success", "failure", "retry", "skipped")
NOTING = {f"on_{event}_callback": note(event) for event in EVENTS}
ONE_RETRY = {"retries": 1, "retry_delay": timedelta(0)}


@task.sensor(trigger_rule="all_done", poke_interval=0.3, timeout=120)
def notes(awaited, absent=(), dag=None):
    """A callback follows its task's result, so a downstream task has to wait for it."""
    found = {name: Variable.get(f"{dag.dag_id}.{name}", None) for name in [*awaited, *absent]}
    return PokeReturnValue(all(found[name] for name in awaited), xcom_value=found)


@task(**NOTING)
def perform(error=None):
    if error:
        raise error


class NoteNotifier(BaseNotifier):
    template_fields = ("message",)

    def __init__(self, message):
        super().__init__()
        self.message = message

    def notify(self, context):
        Variable.set("task_callbacks.notifier", self.message)


class FailedByItsTrigger(BaseOperator):
    def execute(self, context):
        self.defer(trigger=ScriptedTrigger("fail"), method_name="execute")


with DAG("task_callbacks"):
    [
        perform.override(task_id="good")(),
        perform.override(task_id="bad", **ONE_RETRY)(KeyError),
        perform.override(task_id="skips")(AirflowSkipException("planned")),
        perform.override(
            task_id="listed",
            on_success_callback=[lambda context: 1 / 0, NoteNotifier("from {{ ti.task_id }}")],
        )(),
        EmptyOperator(task_id="empty", **NOTING),
    ] >> notes(
        [
            *("good.execute.1", "good.success.1", "bad.retry.1", "bad.execute.2", "bad.failure.2"),
            *("skips.skipped.1", "notifier", "empty.success.1"),
        ],
        absent=["good.failure.1", "bad.failure.1", "bad.retry.2", "skips.success.1"],
    )


with DAG("callbacks_of_a_killed_task", tags=["needs_processes"]):

    @task(**NOTING, **ONE_RETRY)
    def killed(ti):
        # Only once: Airflow never calls the failure callback of a last try that was killed.
        if ti.try_number == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    killed() >> notes(["killed.retry.1", "killed.success.2"], absent=["killed.failure.1"])


with DAG("callbacks_of_a_task_failed_by_its_trigger"):
    FailedByItsTrigger(task_id="waits", **NOTING, **ONE_RETRY) >> notes(
        ["waits.retry.1", "waits.execute.2", "waits.failure.2"], absent=["waits.failure.1"]
    )


def note_run(event):
    def callback(context):
        Variable.set(f"dag_callbacks.{context['run_id']}.{event}", context["reason"])

    return callback


with DAG(
    "has_dag_callbacks",
    on_success_callback=note_run("success"),
    on_failure_callback=note_run("failure"),
    tags=["triggered_by_other_dag"],
):
    task(task_id="divide")(lambda params: 1 / params["divisor"])()


with DAG("dag_callbacks", tags=["needs_other_dag"]):
    [
        TriggerDagRunOperator(
            task_id=name,
            trigger_dag_id="has_dag_callbacks",
            trigger_run_id=name,
            logical_date=None,
            conf={"divisor": divisor},
        )
        for name, divisor in {"good": 1, "bad": 0}.items()
    ] >> notes(["good.success", "bad.failure"], absent=["good.failure", "bad.success"])
