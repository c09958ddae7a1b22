"""The dummy tasks of `warm_up`: the commonest ways to write one. It is loaded as a Dag file."""

import logging
from datetime import datetime
from typing import Any

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, task


def produce() -> list[int]:
    print("produce")
    return [1, 2]


def consume(value: Any) -> dict[str, Any]:
    logging.getLogger(__name__).info("consume %s", value)
    return {"value": value}


def exchange(ti: Any, day: str, **context: Any) -> None:
    ti.xcom_push("key", ti.xcom_pull(task_ids="produce"))


# Describing the first cron schedule compiles patterns, which each parse would otherwise repeat.
with DAG("warm_up", schedule="30 4 * * 1-5", start_date=datetime(2024, 1, 1), params={"limit": 1}):
    produced = task(produce)()
    task(consume)(produced)
    task(consume).expand(value=produced)
    PythonOperator(task_id="classic", python_callable=exchange, op_kwargs={"day": "{{ ds }}"})
    BashOperator(task_id="bash", bash_command="true") >> EmptyOperator(task_id="empty")
