"""Dags that do something else on each try, so that a clear shows."""

import time
from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, task, task_group
from house_rules import JobTrigger, write_down


@task
def by_try(*values, ti):
    """The value for this try, or the last one."""
    value = values[min(ti.try_number, len(values)) - 1]
    if value == "fail":
        raise RuntimeError("planned")
    return value


def step(task_id, *values, **options):
    return by_try.override(task_id=task_id, **options)(*values or [None])


def empty(task_id, rule="all_success"):
    return EmptyOperator(task_id=task_id, trigger_rule=rule)


@task
def echo(value):
    return value


@task
def total(values):
    return sum(values)


with DAG("clear_after_a_failure"):

    @task(retries=1, retry_delay=timedelta(0))
    def transform(ti, task_state_store):
        task_state_store.set("tries", [*task_state_store.get("tries", []), ti.try_number])
        if ti.try_number < 4:
            raise RuntimeError("planned")
        return str(task_state_store.get("tries"))

    empty("extract") >> transform() >> empty("load")
    empty("unrelated")


with DAG("clear_a_branch"):
    choose = task.branch(task_id="choose")(lambda ti: "left" if ti.try_number == 1 else "right")
    choose() >> [empty("left"), empty("right")] >> empty("join", "none_failed_min_one_success")
    gate = task.short_circuit(task_id="gate")(lambda ti: ti.try_number > 1)
    gate() >> empty("behind_gate") >> empty("far_behind_gate", "all_done")


with DAG("clear_among_setups"):
    create = step("create", "cluster", "fail")
    second = empty("second")
    create >> empty("first") >> second >> empty("delete").as_teardown(setups=create.operator)
    second >> empty("report")


with DAG("clear_in_a_map"):

    @task_group
    def each(item):
        echo.override(task_id="first")(item) >> empty("second")

    source = step("source", [1, 2, 3], [5, 6])
    total(echo.override(task_id="work").expand(value=source))
    each.expand(item=[1, 2]) >> empty("after")


with DAG("clear_a_map_that_never_was"):
    echo.expand(value=step("source", "fail", [], [1, 2], "fail")) >> empty("after")


with DAG("clear_in_a_loop"):

    @task_group
    def body():
        @task
        def step(ti, *, loop):
            return loop.index == 3 or (loop.index, ti.try_number) == (1, 2)

        empty("prepare") >> step()

    empty("before") >> body.loop(max_iterations=4, until=lambda loop: loop.result) >> empty("after")


with DAG("mend_a_loop"):

    @task_group
    def body():
        @task
        def step(ti, *, loop):
            if loop.index == 3 or (loop.index, ti.try_number) == (2, 1):
                raise RuntimeError("planned")

        step()

    body.loop(max_iterations=3) >> empty("after")


with DAG("clear_across_runs", max_active_runs=1):

    @task
    def second(ti, prev_data_interval_start_success):
        before = ti.get_previous_ti()
        own = ti.xcom_pull(task_ids="second", include_prior_dates=True)
        return str(
            [before and before.run_id, str(prev_data_interval_start_success)[:10], bool(own)]
        )

    empty("first") >> second()


with DAG("mark_tasks"):
    mapped = EmptyOperator.partial(task_id="mapped").expand_kwargs([{}, {}])
    empty("start") >> step("broken", "fail") >> mapped >> empty("last")


class Endless(BaseOperator):
    def execute(self, context):
        if context["ti"].try_number == 1:
            write_down("began", self.task_id)
            time.sleep(3600)

    def on_kill(self):
        write_down("killed", self.task_id)
        raise SystemExit(1)


class Waits(BaseOperator):
    def execute(self, context, event="none yet"):
        if event:
            self.defer(trigger=JobTrigger(), method_name="execute")


with DAG("stop_running_work"):
    Endless(task_id="cleared")
    Endless(task_id="marked") >> empty("after_marked")
    Endless(task_id="left") >> empty("after_left", "all_done")
    Waits(task_id="waits")
    task.sensor(task_id="pokes", mode="reschedule", poke_interval=3600)(lambda: False)()
