"""Dags that trigger and watch other Dags. Each triggers a run of its own, by id and by date."""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, TaskGroup, task

RESCHEDULE_SECONDS = float(os.environ.get("RESCHEDULE_SECONDS", 0.05))

with DAG("target", params={"fail": False, "word": "default"}, tags=["triggered_by_other_dag"]):

    @task
    def work(params, dag_run):
        if params["fail"]:
            raise ValueError
        return [params["word"], dag_run.run_type.value, str(dag_run.logical_date)]

    with TaskGroup("group"):
        work()


def trigger(task_id, run_id=None, dag_id="target", **options):
    return TriggerDagRunOperator(
        task_id=task_id,
        trigger_dag_id=dag_id,
        trigger_run_id=run_id or task_id,
        poke_interval=0.2,
        **{"logical_date": None, **options},
    )


with DAG("trigger_and_wait", tags=["needs_other_dag"], default_args={"wait_for_completion": True}):

    @task
    def read(ti):
        return ti.xcom_pull(dag_id="target", task_ids="group.work", run_id="succeeds")

    day = datetime(2025, 2, 1, tzinfo=UTC)
    trigger("succeeds", conf={"word": "{{ dag.dag_id }}"}, logical_date=day) >> read()
    trigger("fails", conf={"fail": True})
    trigger("may_fail", conf={"fail": True}, allowed_states=["failed"], failed_states=["success"])
    trigger("deferred", deferrable=True)
    trigger("deferred_fails", conf={"fail": True}, deferrable=True)


with DAG("trigger_twice", tags=["needs_other_dag"]):
    trigger("first", "twice", wait_for_completion=True) >> [
        trigger("again_fails", "twice"),
        trigger("again_skips", "twice", skip_when_already_exists=True),
        trigger("again_resets", "twice", reset_dag_run=True, wait_for_completion=True),
    ]
    trigger("no_wait")
    trigger("unknown_dag", dag_id="no_such_dag")


with DAG(
    "external_task_sensors",
    description='{"logical_date": "2025-03-09T00:00:00Z"}',
    tags=["needs_other_dag"],
):
    DAY = timedelta(days=1)

    def watch(task_id, poke_interval=0.2, **options):
        return ExternalTaskSensor(
            task_id=task_id, external_dag_id="target", poke_interval=poke_interval, **options
        )

    trigger("good_run", logical_date="{{ logical_date }}") >> [
        watch("whole_run"),
        watch("one_task", RESCHEDULE_SECONDS, external_task_id="group.work", mode="reschedule"),
        watch("group", external_task_group_id="group"),
        watch("deferred", external_task_id="group.work", deferrable=True),
    ]
    earlier = {"external_task_id": "group.work", "execution_delta": DAY}
    trigger("bad_run", logical_date="2025-03-08T00:00:00Z", conf={"fail": True}) >> [
        watch("sees_failure", failed_states=["failed"], **earlier),
        watch("skips_on_failure", skipped_states=["failed"], **earlier),
    ]
    watch("no_such_run", execution_date_fn=lambda date: date + DAY, timeout=0.2)
