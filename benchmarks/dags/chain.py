"""Thirty tasks, each of which needs the value of the one before."""

import os

from airflow.sdk import DAG, task

LENGTH = 3 if os.environ.get("BENCHMARK_SMALL") else 30

with DAG("chain"):

    @task
    def add_one(number):
        return number + 1

    number = 0
    for step in range(LENGTH):
        number = add_one.override(task_id=f"step_{step}")(number)
