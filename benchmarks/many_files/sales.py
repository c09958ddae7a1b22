"""A hundred Dags of five tasks. Each copy of the file gives a hundred more."""

from pathlib import Path

from airflow.sdk import DAG, chain, task


@task
def step(rows):
    return rows


for number in range(100):
    with DAG(f"{Path(__file__).stem}_{number}", tags=[f"team_{number % 10}"]):
        chain(step(1), *(step(None) for _ in range(4)))
