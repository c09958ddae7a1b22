"""The chain and the map again, in a project whose tasks share the processes of their run."""

from airflow.sdk import DAG, task


@task
def add_one(number):
    return number + 1


with DAG("reused_chain"):
    number = 0
    for step in range(30):
        number = add_one.override(task_id=f"step_{step}")(number)

with DAG("reused_fan_out"):
    add_one.expand(number=list(range(200)))
