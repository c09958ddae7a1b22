"""The task state store, and what a task can ask about its own run."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task

with DAG("task_state_store", default_args={"retries": 1, "retry_delay": timedelta(0)}):

    @task
    def resumes(job, task_state_store, ti):
        if ti.try_number == 1:
            task_state_store.set("job", {"id": job})
            raise ConnectionError
        return task_state_store.get("job")

    @task
    def forgets(task_state_store):
        seen = [task_state_store.get("job", "not shared between tasks")]
        task_state_store.set("a", 1)
        task_state_store.set("b", 2)
        task_state_store.delete("a")
        seen += [task_state_store.get("a"), task_state_store.get("b")]
        task_state_store.clear()
        return [*seen, task_state_store.get("b")]

    resumes.expand(job=["x", "y"]) >> forgets()


with DAG(
    "questions_about_the_run",
    description='{"logical_date": "2025-03-09T00:00:00Z"}',
    default_args={"depends_on_past": True, "wait_for_downstream": True},
):

    @task
    def echo(value):
        return value

    @task
    def ask(ti):
        here = {"dag_id": ti.dag_id, "run_ids": [ti.run_id]}
        return {
            "states": ti.get_task_states(**here)[ti.run_id],
            "succeeded": ti.get_ti_count(**here, states=["success"]),
            "runs": ti.get_dr_count(**here),
            "run_state": ti.get_dagrun_state(ti.dag_id, ti.run_id),
            "previous_run": ti.get_previous_dagrun(),
        }

    EmptyOperator(task_id="start") >> echo.expand(value=[1, 2]) >> ask()
