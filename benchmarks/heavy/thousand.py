"""A thousand tasks in one Dag: four steps for each of 250 tables."""

import os

from airflow.sdk import DAG, task, task_group

TABLES = 2 if os.environ.get("BENCHMARK_SMALL") else 250


@task
def extract(table):
    return {"table": table, "rows": len(table)}


@task
def clean(batch):
    return batch | {"rows": batch["rows"] - 1}


@task
def load(batch):
    return batch["rows"]


@task
def check(rows):
    return rows > 0


@task_group
def copy(table):
    check(load(clean(extract(table))))


with DAG("thousand"):
    for number in range(TABLES):
        copy.override(group_id=f"table_{number}")(f"table_{number}")
