"""Mapped tasks."""

from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException


@task
def echo(value):
    if value == "skip":
        raise AirflowSkipException
    if value == "fail":
        raise RuntimeError("planned")
    return value


@task
def pair(left, right):
    return [left, right]


@task
def collect(values):
    return None if values is None else list(values)


def source(task_id, value):
    return task(task_id=task_id)(lambda: value)()


def named(task_id, **options):
    return echo.override(task_id=task_id, **options)


with DAG("map_and_reduce"):

    @task
    def inspect(values, ti):
        return {
            "lazy": [len(values), values[0], values[-1], list(values[1:])],
            "all": list(ti.xcom_pull(task_ids="second")),
            "one": ti.xcom_pull(task_ids="second", map_indexes=1),
            "some": list(ti.xcom_pull(task_ids="second", map_indexes=[0, 2])),
        }

    inspect(named("second").expand(value=named("first").expand(value=source("items", [3, 1, 2]))))


with DAG("map_products"):
    pair.override(task_id="partial").partial(left="fixed").expand(right=[1, 2])
    collect(pair.override(task_id="product").expand(left=source("ab", ["a", "b"]), right=[1, 2]))


with DAG("map_over_dicts"):
    # PostgreSQL reorders a stored dict's keys, so these are already in its order.
    named("dynamic").expand(value=source("prices", {"a": 1, "b": 2}))
    named("literal").expand(value={"x": 1, "y": 2})


with DAG("map_over_kwargs"):
    rows = source("rows", [{"left": 1, "right": 2}, {"left": 3, "right": 4}])
    pair.override(task_id="dynamic").expand_kwargs(rows)
    pair.override(task_id="literal").partial(left=0).expand_kwargs([{"right": 1}, {"right": 2}])
    pair.override(task_id="not_dicts").expand_kwargs(source("numbers", [1]))


with DAG("map_zip_concat"):
    numbers, letters = source("numbers", [1, 2]), source("letters", ["a"])

    def only_even(number):
        if number % 2:
            raise AirflowSkipException
        return number * 10

    named("mapped").expand(value=numbers.map(only_even))
    named("zipped").expand(value=numbers.zip(letters))
    named("filled").expand(value=numbers.zip(letters, fillvalue="-"))
    named("joined").expand(value=numbers.concat(letters).map(lambda item: f"<{item}>"))


with DAG("map_classic_operators"):
    commands = BashOperator.partial(task_id="bash").expand(
        bash_command=["echo 1", "echo {{ 1+1 }}"]
    )
    PythonOperator.partial(task_id="python", python_callable=lambda text: text * 2).expand(
        op_args=commands.output.map(lambda text: [text])
    )
    EmptyOperator.partial(task_id="empty").expand_kwargs([{}, {}])


with DAG("map_over_nothing"):
    nothing = source("nothing", [])
    collect(named("dynamic").expand(value=nothing))
    literal = named("literal").expand(value=[])
    collect.override(task_id="lenient", trigger_rule="none_failed")(literal)
    pair.expand(left=nothing, right=[1, 2])
    named("chained").expand(value=literal)


with DAG("map_returning_none"):
    collect(named("all").expand(value=[None, None, None]))
    collect(named("some").expand(value=[1, None, 3]))


with DAG("map_with_mixed_outcomes"):
    with_skip = named("with_skip").expand(value=[1, "skip", 3])
    with_failure = named("with_failure").expand(value=[1, "fail"])
    collect.override(task_id="strict")(with_failure)
    collect.override(task_id="survivors", trigger_rule="all_done")(with_failure)
    collect.override(task_id="unskipped", trigger_rule="none_failed")(with_skip)
    named("remapped", trigger_rule="none_failed").expand(value=with_skip)


with DAG("map_below_a_bad_source"):
    for act in ("fail", "skip"):
        bad = named(act)(act)
        named(f"over_{act}").expand(value=bad)
        named(f"over_{act}_all_done", trigger_rule="all_done").expand(value=bad)
        bad >> named(f"literal_after_{act}").expand(value=[1, 2])


with DAG("map_over_the_unmappable"):
    for name, value in {"text": "abc", "number": 3, "none": None}.items():
        named(f"over_{name}").expand(value=source(name, value))


with DAG("map_retries_each_index"):

    @task(retries=1, retry_delay=timedelta(0), max_active_tis_per_dagrun=1)
    def flaky(failures, ti):
        if ti.try_number <= failures:
            raise ValueError
        return ti.map_index

    flaky.expand(failures=[0, 1, 2])


with DAG("map_index_labels"):

    @task(map_index_template="{{ city }}")
    def visit(name):
        get_current_context()["city"] = name.title()

    visit.expand(name=["oslo", "lima"])


with DAG("map_short_circuit"):

    @task.short_circuit
    def gate(condition):
        return condition

    gate.expand(condition=[True, False]) >> EmptyOperator(task_id="after")
