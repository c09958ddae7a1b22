"""A little of everything that the API shows."""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, Param, TaskGroup, task

totals = Asset(name="totals", uri="file:///shop/totals")

with DAG(
    "orders",
    description="Counts orders.",
    tags=["shop", "money"],
    params={"size": Param(2, type="integer", description="How many")},
    default_args={"owner": "ana"},
):

    @task
    def extract(params):
        return list(range(params["size"]))

    @task
    def count(item):
        return {"tens": item * 10}

    @task(retries=1, retry_delay=0, outlets=[totals])
    def flaky(ti):
        if ti.try_number == 1:
            raise ValueError("the first try always fails")

    with TaskGroup("publish") as publish:
        flaky() >> EmptyOperator(task_id="done")

    count.expand(item=extract()) >> publish

with DAG("failing", tags=["shop"]):
    BashOperator(task_id="quit", bash_command="exit {{ 1 + 2 }}") >> EmptyOperator(task_id="after")

with DAG("report", schedule=[totals]):
    EmptyOperator(task_id="read")
