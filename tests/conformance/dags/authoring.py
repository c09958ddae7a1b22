"""The ways to declare tasks, wire them and pass values between them."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import (
    DAG,
    BaseOperator,
    Label,
    TaskGroup,
    chain,
    chain_linear,
    cross_downstream,
    dag,
    task,
    task_group,
)


@dag
def taskflow():
    @task
    def extract():
        return {"north": 12.5, "south": 30.0}

    @task(multiple_outputs=True)
    def transform(sales):
        return {"total": sum(sales.values()), "regions": len(sales)}

    @task
    def inferred_outputs(total) -> dict[str, float]:
        return {"half": total / 2}

    @task
    def load(half, nested):
        return f"{half} of {nested['regions'][0]}"

    summary = transform(extract())
    load(inferred_outputs(summary["total"])["half"], {"regions": [summary["regions"]]})


taskflow()


class ScaleOperator(BaseOperator):
    template_fields = ("value",)

    def __init__(self, *, value, factor, **kwargs):
        super().__init__(**kwargs)
        self.value, self.factor = value, factor

    def execute(self, context):
        return int(self.value) * self.factor


with DAG("classic_operators"):

    def push(ti):
        ti.xcom_push(key="rows", value=[1, 2, 3])
        ti.xcom_push(key="overwritten", value="first")
        ti.xcom_push(key="overwritten", value="second")
        return 7

    def pull(prefix, *, suffix, ti):
        return {
            "keyed": ti.xcom_pull(task_ids="push", key="rows"),
            "several": list(ti.xcom_pull(task_ids=["push", "scale"])),
            "missing_key": ti.xcom_pull(task_ids="push", key="nothing", default="fallback"),
            "missing_task": ti.xcom_pull(task_ids="nobody"),
            "arguments": prefix + suffix,
        }

    pusher = PythonOperator(task_id="push", python_callable=push)
    scale = ScaleOperator(task_id="scale", value=pusher.output, factor=3)
    echo = BashOperator(task_id="echo", bash_command="echo got {{ ti.xcom_pull('scale') }}")
    puller = PythonOperator(
        task_id="pull", python_callable=pull, op_args=["a"], op_kwargs={"suffix": "b"}
    )
    silent = PythonOperator(task_id="silent", python_callable=lambda: 1, do_xcom_push=False)
    EmptyOperator(task_id="start") >> pusher >> scale >> [echo, silent] >> puller


with DAG("xcom_values"):

    @task
    def produce(ti):
        values = {
            "text": 'naïve ☃ \n"quoted"',
            "false": False,
            "zero": 0,
            "empty": [],
            "big": 2**62,
            "tuple": (1, "two"),
            "set": {5},
            "date": date(2025, 1, 2),
            "datetime": datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC),
            "timedelta": timedelta(minutes=90),
            "decimal": Decimal("1.10"),
            "with/slash and space": 1,
        }
        for key, value in values.items():
            ti.xcom_push(key=key, value=value)
        return list(values)

    @task
    def read_back(keys, ti):
        values = {key: ti.xcom_pull(task_ids="produce", key=key) for key in keys}
        return {key: f"{type(value).__name__}: {value}" for key, value in values.items()}

    @task
    def nothing():
        return None

    @task
    def receive(value):
        return [value]

    @task
    def unserialisable():
        return object()

    @task(multiple_outputs=True)
    def outputs_not_a_dict():
        return [1]

    keys = produce()
    read_back(keys)
    receive(nothing())
    receive.override(task_id="missing_key")(keys["absent"])
    unserialisable()
    outputs_not_a_dict()


with DAG("wiring"):
    a, b, c, d, e, f, g, h, i = (EmptyOperator(task_id=name) for name in "abcdefghi")
    chain(a, [b, c], [d, e])
    cross_downstream([d, e], [f, g])
    chain_linear([f, g], [h])
    h >> Label("finally") >> i


with DAG("task_groups"):

    @task
    def add_one(number):
        return number + 1

    @task_group
    def twice(number):
        return add_one(add_one(number))

    with TaskGroup("outer") as outer:
        with TaskGroup("inner"):
            result = twice(twice(0))
        with TaskGroup("bare", prefix_group_id=False):
            add_one(result)

    EmptyOperator(task_id="start") >> outer >> EmptyOperator(task_id="end")


with DAG("no_tasks"):
    pass
