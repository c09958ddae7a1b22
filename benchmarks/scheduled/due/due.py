"""One task, every two seconds."""

from datetime import timedelta

from airflow.sdk import DAG, task

with DAG("due", schedule=timedelta(seconds=2), is_paused_upon_creation=False):

    @task
    def tick():
        pass

    tick()
