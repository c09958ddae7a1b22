"""A hundred Dags whose next run is half a year away. Each copy of the file gives a hundred more."""

from datetime import date
from pathlib import Path

from airflow.sdk import DAG, task

month = (date.today().month + 5) % 12 + 1

for number in range(100):
    dag_id = f"{Path(__file__).stem}_{number}"
    with DAG(dag_id, schedule=f"{number % 60} 0 1 {month} *", is_paused_upon_creation=False):

        @task
        def report():
            pass

        report()
