"""Thirty tasks, each of which needs the value of the one before."""

from airflow.sdk import DAG, task

with DAG("chain"):

    @task
    def add_one(number):
        return number + 1

    number = 0
    for step in range(30):
        number = add_one.override(task_id=f"step_{step}")(number)
