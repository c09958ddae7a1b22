"""Mapped task groups, in which each map index takes its own course."""

import time

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task, task_group
from airflow.sdk.exceptions import AirflowSkipException


@task
def echo(value):
    if value == "skip":
        raise AirflowSkipException
    if value == "fail":
        raise RuntimeError("planned")
    return value


@task
def collect(values):
    return list(values)


def named(task_id, **options):
    return echo.override(task_id=task_id, **options)


@task_group
def relay(item):
    return named("second")(named("first")(item))


with DAG("group_over_a_literal"):
    collect(relay.expand(item=["a", "b"]))


with DAG("group_over_an_xcom"):
    collect(relay.expand(item=named("items")(["a", "b"])))


with DAG("group_over_nothing"):
    collect(relay.expand(item=named("items")([])))


with DAG("group_over_a_failure"):
    collect(relay.expand(item=named("items")("fail")))


# Airflow finds no length for a mapped group's output, so nothing can be mapped over it.
with DAG("group_feeds_a_group"):

    @task_group
    def unpack(pair):
        named("count")(pair)

    unpack.expand(pair=relay.expand(item=[["a", "b"], ["c"]]))


with DAG("group_arguments"):

    @task_group
    def combine(left, right, fixed):
        echo([left, right, fixed])

    combine.partial(fixed=0).expand(left=[1, 2], right=named("letters")(["a", "b"]))
    combine.partial(fixed=1).expand_kwargs([{"left": 1, "right": 2}, {"left": 3, "right": 4}])


for dag_id, is_dynamic in {
    "group_rules_by_index": False,
    "dynamic_group_rules_by_index": True,
}.items():
    with DAG(dag_id):

        @task_group
        def each(item):
            work = echo(item)
            for rule in ("all_success", "all_done", "all_failed", "none_failed", "none_skipped"):
                work >> EmptyOperator(task_id=rule, trigger_rule=rule)
            work >> EmptyOperator(task_id="one_failed", trigger_rule="one_failed")

        acts = ["succeed", "fail", "skip"]
        each.expand(item=named("acts")(acts) if is_dynamic else acts)


with DAG("group_branches_by_index"):

    @task_group
    def each(item):
        @task.branch
        def choose(item):
            return f"each.{item}"

        join = EmptyOperator(task_id="join", trigger_rule="none_failed_min_one_success")
        choose(item) >> [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")] >> join

    each.expand(item=["left", "right"])


with DAG("group_short_circuits_by_index"):

    @task_group
    def each(item):
        @task.short_circuit
        def gate(item):
            return item

        last = EmptyOperator(task_id="last", trigger_rule="all_done")
        gate(item) >> EmptyOperator(task_id="next") >> last

    each.expand(item=[True, False])


with DAG("group_teardowns_by_index"):

    @task_group
    def each(setup_act, work_act):
        create = named("create")(setup_act)
        create >> named("work")(work_act) >> named("delete")(None).as_teardown(setups=create)

    each.expand_kwargs([{"setup_act": 1, "work_act": "fail"}, {"setup_act": "fail", "work_act": 1}])


with DAG("group_runs_depth_first", tags=["needs_processes"]):

    @task_group
    def each(item):
        @task
        def first(item, ti):
            # Breadth first, index 0 of the second task would never start.
            while item == "late" and not ti.xcom_pull(task_ids="each.echo", map_indexes=0):
                time.sleep(0.1)
            return item

        echo(first(item))

    each.expand(item=["early", "late"])
