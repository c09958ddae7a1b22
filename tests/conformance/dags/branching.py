"""Tasks that decide which others run."""

from datetime import UTC, datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.latest_only import LatestOnlyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, ShortCircuitOperator
from airflow.providers.standard.operators.weekday import BranchDayOfWeekOperator
from airflow.sdk import DAG, TaskGroup, task

PAST = '{"logical_date": "2025-03-09T00:00:00Z"}'


def step(task_id, trigger_rule="all_success"):
    return EmptyOperator(task_id=task_id, trigger_rule=trigger_rule)


@task.branch
def choose(choice):
    return choice


@task
def echo(value):
    return value


with DAG("branch_and_join"):
    left, right = step("left"), step("right")
    choose("left") >> [left, right]
    right_end = right >> step("right_end")
    [left, right_end] >> step("strict_join")
    [left, right_end] >> step("lenient_join", "none_failed_min_one_success")


with DAG("branch_choices"):
    for name, choice in {
        "several": ["several_a", "several_b"],
        "none": None,
        "unknown": "no_such_task",
        "not_an_id": 5,
    }.items():
        choose.override(task_id=name)(choice) >> [step(f"{name}_{letter}") for letter in "abc"]


with DAG("branch_spares_what_follows_the_choice"):
    branch = BranchPythonOperator(task_id="branch", python_callable=lambda: "detour")
    join = step("join", "none_failed")
    branch >> step("detour") >> join
    branch >> [join, step("ignores_its_rule", "all_done")]


with DAG("branch_to_a_group"):
    with TaskGroup("chosen") as chosen:
        [step("a"), step("b")] >> step("c")
    with TaskGroup("other") as other:
        step("a") >> step("b")
    choose("chosen") >> [chosen, other]


with DAG("nested_branches"):
    inner, unreached = choose.override(task_id="inner")("b"), choose.override(task_id="unused")("c")
    choose("inner") >> [inner, unreached]
    inner >> [step("a"), step("b")]
    unreached >> [step("c"), step("d", "all_done")]


with DAG("branch_before_maps"):
    items = echo.override(task_id="items")([1, 2])
    (
        items
        >> choose("taken")
        >> [
            echo.override(task_id="taken").expand(value=[1, 2]),
            echo.override(task_id="literal").expand(value=[1, 2]),
            echo.override(task_id="dynamic").expand(value=items),
        ]
    )


with DAG("branch_on_weekday", description=PAST):
    BranchDayOfWeekOperator(
        task_id="is_sunday",
        week_day="Sunday",
        use_task_logical_date=True,
        follow_task_ids_if_true="rest",
        follow_task_ids_if_false="work",
    ) >> [step("rest"), step("work")]


with DAG("short_circuits"):

    @task.short_circuit
    def gate(condition):
        return condition

    gates = [
        gate.override(task_id="open")("truthy"),
        gate.override(task_id="closed")([]),
        ShortCircuitOperator(
            task_id="polite", python_callable=lambda: False, ignore_downstream_trigger_rules=False
        ).output,
    ]
    for each in gates:
        name = each.operator.task_id
        each >> step(f"{name}_next") >> step(f"{name}_all_done", "all_done")
    gate.override(task_id="closed_leaf")(False)


with DAG("run_if_and_skip_if", params={"wanted": True}):

    def is_wanted(context):
        return context["params"]["wanted"]

    @task.run_if(is_wanted)
    @task
    def runs():
        return 1

    @task.run_if(lambda context: False)
    @task
    def does_not_run():
        return 2

    @task.skip_if(is_wanted)
    @task
    def is_skipped():
        return 3

    runs()
    does_not_run() >> step("after")
    is_skipped()


with DAG(
    "latest_only_in_a_manual_run",
    description=PAST,
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
):
    LatestOnlyOperator(task_id="latest") >> echo.expand(value=[1, 2, 3])
