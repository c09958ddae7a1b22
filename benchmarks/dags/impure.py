"""A chain of ten in a file that draws a UUID, so that every task must import the file itself."""

from uuid import uuid4

from airflow.sdk import DAG, task

IMPORT_ID = uuid4()

with DAG("impure"):

    @task
    def add_own(seen):
        assert str(IMPORT_ID) not in seen
        return [*seen, str(IMPORT_ID)]

    seen = []
    for step in range(10):
        seen = add_own.override(task_id=f"step_{step}")(seen)
