"""Setups and teardowns, and what they do to the run's state."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TaskGroup, setup, task, teardown
from airflow.sdk.exceptions import AirflowSkipException


@task
def perform(act):
    if act == "skip":
        raise AirflowSkipException
    if act == "fail":
        raise RuntimeError("planned")


def step(task_id, act="succeed", **options):
    return perform.override(task_id=task_id, **options)(act)


for dag_id, (setup_act, work_act, teardown_act, fails_run) in {
    "teardown_after_failed_work": ("succeed", "fail", "succeed", False),
    "teardown_after_skipped_work": ("succeed", "skip", "succeed", False),
    "teardown_after_failed_setup": ("fail", "succeed", "succeed", False),
    "teardown_after_skipped_setup": ("skip", "succeed", "succeed", False),
    "failed_teardown_is_ignored": ("succeed", "succeed", "fail", False),
    "failed_teardown_fails_the_run": ("succeed", "succeed", "fail", True),
}.items():
    with DAG(dag_id):
        create = step("create", setup_act)
        delete = step("delete", teardown_act)
        delete.as_teardown(setups=create, on_failure_fail_dagrun=fails_run)
        create >> step("work", work_act) >> EmptyOperator(task_id="more_work") >> delete


with DAG("teardown_decorators"):

    @setup
    def create():
        return "cluster-7"

    @teardown
    def delete(cluster):
        return f"deleted {cluster}"

    cluster = create()
    with cluster >> delete(cluster):
        step("first") >> step("second")


with DAG("one_of_two_setups_fails"):
    setups = [step("good").as_setup(), step("bad", "fail").as_setup()]
    setups >> step("work") >> step("delete").as_teardown(setups=setups)


with DAG("failed_setup_blocks_any_rule"):
    step("create", "fail").as_setup() >> step("work") >> step("report", trigger_rule="all_done")


with DAG("teardown_without_setup"):
    step("work", "fail") >> step("tidy").as_teardown()


with DAG("group_does_not_wait_for_its_teardown"):
    with TaskGroup("group") as group:
        create = step("create")
        create >> step("work") >> step("delete", "fail").as_teardown(setups=create)
    group >> step("after")


with DAG("short_circuit_spares_teardowns"):
    create = step("create")
    closed = task.short_circuit(task_id="closed")(lambda: False)()
    create >> closed >> step("work") >> step("delete").as_teardown(setups=create)


with DAG("fail_fast_spares_teardowns", fail_fast=True):
    create = step("create")
    create >> step("work", "fail") >> step("more") >> step("delete").as_teardown(setups=create)


with DAG("teardown_around_a_map"):
    create = step("create")
    work = perform.expand(act=["succeed", "fail", "skip"])
    create >> work >> step("delete").as_teardown(setups=create)
