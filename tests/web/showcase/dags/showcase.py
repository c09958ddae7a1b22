"""Dags that give every page of the UI something to show."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import (
    DAG,
    Asset,
    DeadlineAlert,
    DeadlineReference,
    Label,
    LoopDecision,
    Param,
    SyncCallback,
    TaskGroup,
    task,
    task_group,
)

report = Asset(name="report", uri="s3://reports/daily")


def enough(loop):
    """Stops once the total has reached four."""
    return LoopDecision(stop=loop.result >= 4, reason=f"at {loop.result}")


with DAG(
    "showcase",
    dag_display_name="Show <b>case</b>",
    description="Maps, groups, loops and retries",
    doc_md="# About\nIt has *everything*.",
    tags=["demo", "it's"],
    params={"size": Param(3, type="integer", minimum=1, description="How many to map over")},
    default_args={"owner": "data"},
):

    @task
    def numbers(params):
        print("making <script>alert(1)</script> naïve 数字")
        return list(range(params["size"]))

    @task(map_index_template="n{{ task.op_kwargs['number'] }}")
    def square(number):
        return number**2

    @task(outlets=[report], task_display_name="Add up")
    def total(squares, ti, task_state_store, asset_state_store):
        task_state_store.set("job", "j-17")
        asset_state_store[report].set("cursor", 7)
        ti.xcom_push("a/b", (1, timedelta(seconds=2)))
        return sum(squares)

    @task(retries=1, retry_delay=0)
    def flaky(ti):
        if ti.try_number == 1:
            raise ValueError("the first try always fails")

    @task_group
    def each(number):
        @task
        def echo(value):
            return value

        echo(number)

    @task_group
    def doubling():
        @task
        def double(*, loop):
            return 2 * (loop.previous or 1)

        double()

    with TaskGroup("cluster", tooltip="Made and removed") as cluster:
        up = EmptyOperator(task_id="up")
        work = BashOperator(task_id="work", bash_command="echo {{ params.size }}")
        up >> work >> EmptyOperator(task_id="down").as_teardown(setups=up)

    with TaskGroup("checks") as checks:
        EmptyOperator(task_id="first")
        flaky()

    made = numbers()
    done = EmptyOperator(task_id="done")
    total(square.expand(number=made)) >> Label("then") >> done
    each.expand(number=made)
    made >> cluster >> checks >> doubling.loop(max_iterations=5, until=enough) >> done


def complain(context):
    print("telling the owner of", context["run_id"])


with DAG("failing", tags=["demo"], on_failure_callback=complain):

    @task
    def divide():
        return 1 / 0

    divide() >> EmptyOperator(task_id="after")


with DAG("consumer", schedule=[report], is_paused_upon_creation=False):
    EmptyOperator(task_id="read")


with DAG("daily", schedule="@daily", start_date=datetime(2025, 1, 1, tzinfo=UTC)):
    TriggerDagRunOperator(task_id="start", trigger_dag_id="failing")


with DAG(
    "waiting",
    deadline=DeadlineAlert(
        name="late",
        reference=DeadlineReference.DAGRUN_QUEUED_AT,
        interval=timedelta(milliseconds=100),
        callback=SyncCallback("builtins.dict"),
    ),
):
    [
        HITLOperator(task_id="ask", subject="Ship it?", options=["Ship", "Hold"]),
        TimeDeltaSensor(task_id="sleep", delta=timedelta(days=1), deferrable=True),
    ] >> EmptyOperator(task_id="after")
