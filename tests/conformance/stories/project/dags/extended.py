"""Dags that rely on what the company's plugin and settings add."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import (
    DAG,
    Asset,
    AssetAlias,
    AsyncCallback,
    DeadlineAlert,
    DeadlineReference,
    SyncCallback,
    task,
)
from airflow.sdk.definitions.deadline import VariableInterval
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from house_rules import CloseOfBusiness, Pager, page, page_later, page_without_context

ONE_RETRY = {"retries": 1, "retry_delay": timedelta(0)}
HOUR = timedelta(hours=1)

with DAG("emails", default_args=ONE_RETRY):

    @task
    def fail(error):
        errors = {"fatal": AirflowFailException, "skip": AirflowSkipException}
        raise errors.get(error, ValueError)("a <b> c")

    fail.override(email=["both@example.com", "lead@example.com"])("plain") >> EmptyOperator(
        task_id="blocked", email="blocked@example.com"
    )
    fail.override(email="last@example.com", email_on_retry=False)("plain")
    fail.override(email="fatal@example.com")("fatal")
    fail.override(email="skip@example.com")("skip")


def alert(name, reference, interval, callback=None):
    callback = callback or AsyncCallback(page_later, {"team": name})
    return DeadlineAlert(reference, interval, callback, name)


LOGICAL = DeadlineReference.DAGRUN_LOGICAL_DATE
FIXED = DeadlineReference.FIXED_DATETIME(datetime(2024, 6, 1, tzinfo=UTC))
DEADLINES = [
    alert("logical", LOGICAL, HOUR, SyncCallback(page, {"team": "data"})),
    alert("fixed", FIXED, -HOUR, AsyncCallback(Pager, {"text": "{{ dag_run.dag_id }} is late"})),
    alert("custom", CloseOfBusiness(18), HOUR),
    alert(
        "variable",
        LOGICAL,
        VariableInterval("grace"),
        AsyncCallback(page_without_context, {"team": "ops"}),
    ),
    alert("unset variable", LOGICAL, VariableInterval("unset")),
    alert("queued", DeadlineReference.DAGRUN_QUEUED_AT, HOUR),
    alert("average", DeadlineReference.AVERAGE_RUNTIME(), HOUR),
]

with DAG("deadlines", deadline=DEADLINES):
    task.sensor(task_id="stuck", mode="reschedule", poke_interval=3600)(lambda: False)()


with DAG("policies", tags=["own"]):
    first = task(task_id="first")(lambda task, dag: f"{task.retries} {sorted(dag.tags)}")()
    heavy = EmptyOperator.partial(task_id="heavy", priority_weight=5).expand_kwargs([{}, {}])
    first >> heavy >> EmptyOperator(task_id="upstream", weight_rule="upstream")
    first >> EmptyOperator(task_id="absolute", weight_rule="absolute", priority_weight=3)


with DAG("asset_listeners"):
    sales = Asset(name="sales", uri="file:///lake/sales", extra={"owner": "data"})
    exports = AssetAlias("exports")

    @task(outlets=[sales, exports])
    def write(outlet_events):
        outlet_events[sales].extra = {"rows": 3}
        outlet_events[sales].add_partitions(["eu-1", "us-1"])
        outlet_events[exports].add(Asset("export"), extra={"rows": 1})

    @task(inlets=[sales])
    def read(inlet_events):
        events = inlet_events[sales].partition_key_regexp_pattern("^(us|ca)-").limit(1)
        return str([event.partition_key for event in events])

    write() >> read()


with DAG("xcom_backend"):

    @task
    def items():
        return [1, 2]

    @task
    def double(number):
        return 2 * number

    @task
    def total(numbers):
        return str([numbers[1], sum(numbers)])

    total(double.expand(number=items()))
