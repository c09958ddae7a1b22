"""Three tasks in a project that has a dependency of its own."""

import humanize
from airflow.sdk import DAG, task

with DAG("own_project"):

    @task
    def add_thousand(text):
        return humanize.intcomma(int(text.replace(",", "")) + 1000)

    text = "0"
    for step in range(3):
        text = add_thousand.override(task_id=f"step_{step}")(text)
