"""Dags that ask a person."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import (
    ApprovalOperator,
    HITLBranchOperator,
    HITLEntryOperator,
    HITLOperator,
    request_input,
)
from airflow.sdk import DAG, Param, task

with DAG("approvals"):
    for name in ("approve", "reject"):
        asks = ApprovalOperator(task_id=name, subject="Publish {{ run_id }}?")
        asks >> EmptyOperator(task_id=f"after_{name}")
    HITLBranchOperator(
        task_id="route",
        subject="Where?",
        options=["North", "south", "east"],
        options_mapping={"North": "north"},
        multiple=True,
    ) >> [EmptyOperator(task_id=name) for name in ("north", "south", "east")]
    form = HITLEntryOperator(
        task_id="form", subject="Rows?", params={"rows": Param(1, type="integer")}
    )
    ApprovalOperator(
        task_id="for_another",
        subject="May we?",
        assigned_users={"id": "auditor", "name": "auditor"},
    )
    ApprovalOperator.partial(task_id="each", fail_on_reject=True).expand(subject=["a", "b"])
    hurried = {
        "subject": "Now?",
        "options": ["yes", "no"],
        "response_timeout": timedelta(seconds=1),
    }
    silent = HITLOperator(task_id="has_default", defaults="no", **hurried)
    HITLOperator(task_id="has_none", **hurried)

    @task
    def read(*answers):
        return str([[it["chosen_options"], it["params_input"], sorted(it)] for it in answers])

    read(form.output, silent.output)


with DAG("questions_in_a_task"):

    @task(retries=1, retry_delay=timedelta(0))
    def refund(ti):
        when = f"in try {ti.try_number}?"
        if request_input(subject=f"Refund {when}", options=["Yes", "No"])["chosen_options"] == [
            "No"
        ]:
            return None
        params = {"amount": Param(1, type="integer")}
        answer = request_input(subject=f"How much {when}", options=["OK"], params=params)
        return str(100 / answer["params_input"]["amount"])

    refund()
