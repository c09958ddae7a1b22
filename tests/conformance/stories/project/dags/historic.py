"""Dags whose tasks look at the run before."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, chain, task
from airflow.sdk.exceptions import AirflowSkipException


@task
def work(is_fragile=True, params=None, ti=None):
    if is_fragile and params.get("fails") and ti.try_number == 1:
        raise RuntimeError("planned")


@task
def skip():
    raise AirflowSkipException


def witness():
    chain(*(EmptyOperator(task_id=name) for name in ("w1", "w2", "w3", "witness")))


with DAG("depends_on_past", default_args={"depends_on_past": True}):
    work.override(task_id="load")()
    work.override(task_id="parts").expand(is_fragile=[False, True])
    skip() >> EmptyOperator(task_id="after_skip", trigger_rule="none_failed")
    witness()


with DAG("wait_for_downstream"):
    produce = EmptyOperator(task_id="produce", wait_for_downstream=True)
    produce >> work.override(task_id="consume")() >> EmptyOperator(task_id="far")
    witness()
