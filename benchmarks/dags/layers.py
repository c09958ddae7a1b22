"""Ten layers of fifteen tasks, Bash and Python by turns. Each waits for two of the layer above."""

import os

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG

DEPTH, WIDTH = (2, 2) if os.environ.get("BENCHMARK_SMALL") else (10, 15)


def work(task_id, in_bash):
    if in_bash:
        return BashOperator(task_id=task_id, bash_command="echo {{ ti.task_id }}")
    return PythonOperator(task_id=task_id, python_callable=lambda ti: ti.task_id)


with DAG("layers"):
    above = []
    for depth in range(DEPTH):
        layer = [work(f"task_{depth}_{place}", (depth + place) % 2) for place in range(WIDTH)]
        for place, upstream in enumerate(above):
            upstream >> [layer[place], layer[(place + 1) % WIDTH]]
        above = layer
