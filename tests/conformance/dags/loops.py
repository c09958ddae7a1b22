"""Task groups that repeat."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, LoopDecision, task, task_group
from airflow.sdk.exceptions import AirflowSkipException


@task
def double(*, loop):
    return 2 * (loop.previous or 1)


@task
def echo(value):
    return value


@task
def collect(values):
    return list(values)


@task_group
def doubling():
    double()


def reaches_four(loop):
    return LoopDecision(stop=loop.result >= 4, reason=f"at {loop.result}")


with DAG("loop_a_fixed_number_of_times"):
    results = []

    @task_group
    def body(base):
        @task
        def add(base, *, loop):
            return [base + loop.index, loop.max_iterations, loop.previous]

        results.append(echo(add(base)))

    body.partial(base=echo.override(task_id="base")(10)).loop(max_iterations=2)
    collect(results[0])


with DAG("loop_until"):
    doubling.loop(max_iterations=5, until=reaches_four) >> EmptyOperator(task_id="after")


with DAG("loop_runs_out_of_iterations"):
    doubling.loop(max_iterations=2, until=lambda: False) >> EmptyOperator(task_id="after")


with DAG("loop_condition_is_not_a_bool"):
    doubling.loop(max_iterations=2, until=lambda: "yes") >> EmptyOperator(task_id="after")


with DAG("loops_in_a_row"):
    doubling.loop(max_iterations=2) >> doubling.loop(max_iterations=1)


for dag_id, error in {
    "loop_body_fails": ValueError,
    "loop_body_skips": AirflowSkipException("planned"),
}.items():
    with DAG(dag_id):

        @task_group
        def body(error):
            @task
            def stumble(error, *, loop):
                if loop.index == 2:
                    raise error

            stumble(error)

        body.partial(error=error).loop(max_iterations=3) >> [
            EmptyOperator(task_id="after"),
            EmptyOperator(task_id="regardless", trigger_rule="all_done"),
        ]


with DAG("loop_below_a_failure"):
    broken = task(task_id="broken")(lambda: 1 / 0)()
    broken >> doubling.loop(max_iterations=2) >> EmptyOperator(task_id="after")


with DAG("loop_retries_in_each_iteration"):

    @task_group
    def body():
        @task(retries=1, retry_delay=timedelta(0))
        def flaky(ti, *, loop):
            if ti.try_number == 1:
                raise ValueError
            return loop.index

        flaky()

    body.loop(max_iterations=2)


with DAG("loop_with_a_branch"):

    @task_group
    def body():
        @task.branch
        def parity(*, loop):
            return "body.odd" if loop.index % 2 else "body.even"

        paths = [EmptyOperator(task_id="odd"), EmptyOperator(task_id="even")]
        parity() >> paths >> EmptyOperator(task_id="join", trigger_rule="none_failed")

    body.loop(max_iterations=2)


with DAG("loop_with_a_map"):

    @task_group
    def body():
        @task
        def grow(*, loop):
            return [*(loop.previous or []), loop.index]

        echo.expand(value=grow())

    body.loop(max_iterations=4, until=lambda loop: len(loop.result) == 2)


with DAG("loop_with_a_mapped_group"):

    @task_group
    def each(item):
        return echo(echo(item))

    @task_group
    def body():
        @task
        def items(*, loop):
            return list(range(loop.index))

        collect(each.expand(item=items()))

    body.loop(max_iterations=2)
