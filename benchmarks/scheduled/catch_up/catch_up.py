"""Three tasks for each day of 2025."""

from datetime import datetime

from airflow.sdk import DAG, task

with DAG(
    "catch_up",
    schedule="@daily",
    start_date=datetime(2025, 1, 1),
    end_date=datetime(2025, 12, 31),
    catchup=True,
    is_paused_upon_creation=True,
):

    @task
    def extract(ds=None):
        return ds

    @task
    def transform(day):
        return day.replace("-", "")

    @task
    def load(day):
        print(day)

    load(transform(extract()))
