"""An everyday Dag of five tasks. Each copy of the file gives another."""

from datetime import datetime, timedelta
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task

with DAG(
    Path(__file__).stem,
    schedule="30 4 * * *",
    start_date=datetime(2025, 1, 1),
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5)},
    tags=["reports"],
    is_paused_upon_creation=True,
):

    @task
    def extract(ds=None):
        return {"day": ds}

    @task
    def summarise(sales):
        return len(sales)

    sales = extract()
    publish = BashOperator(task_id="publish", bash_command="echo {{ ds }}")
    EmptyOperator(task_id="start") >> sales
    summarise(sales) >> publish >> EmptyOperator(task_id="end")
