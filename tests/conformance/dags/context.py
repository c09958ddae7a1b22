"""Params, conf, templates, macros, Variables and Connections.

A Dag that needs a conf or a logical date has them, as JSON, for its description.
"""

from datetime import UTC, datetime

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import (
    DAG,
    BaseHook,
    Connection,
    CronDataIntervalTimetable,
    Param,
    Variable,
    get_current_context,
    literal,
    task,
)

DATED = '{"logical_date": "2025-03-09T06:30:00Z"}'
GREETING_AT_IMPORT = Variable.get("greeting", default="unset")


@task
def echo(value):
    return value


@task
def dates(**context):
    names = ("logical_date", "data_interval_start", "data_interval_end", "ds", "ts")
    return {name: str(context.get(name, "absent")) for name in names}


with DAG(
    "params_and_conf",
    description='{"conf": {"region": "south", "undeclared": [1, 2], "both": "conf"}}',
    params={
        "region": Param("north", enum=["north", "south"]),
        "limit": Param(10, type="integer", minimum=1),
        "optional": Param(None, type=["null", "string"]),
        "both": "dag",
        "shadowed": "dag",
    },
):

    @task(params={"both": "task", "shadowed": "task", "own": 1})
    def read(params, dag_run):
        return {"params": dict(params), "conf": dag_run.conf}

    read()
    echo("{{ params.region }} {{ params.limit + 1 }} {{ dag_run.conf['undeclared'] }}")


with DAG("template_context", description=DATED, user_defined_macros={"double": lambda n: 2 * n}):

    @task
    def names():
        return sorted(get_current_context())

    @task(retries=2, owner="finance")
    def injected(ti, task, dag, dag_run, ds, task_reschedule_count, prev_start_date_success):
        return {
            "ti": [ti.dag_id, ti.task_id, ti.try_number, ti.max_tries, ti.map_index],
            "task": [task.owner, dag.dag_id],
            "run": [dag_run.run_type.value, dag_run.state.value, dag_run.clear_number],
            "rest": [ds, task_reschedule_count, str(prev_start_date_success)],
        }

    names()
    injected()
    dates()
    echo.override(task_id="rendered")(
        {
            "dates": "{{ ds }} {{ ds_nodash }} {{ ts }} {{ ts_nodash }} {{ ts_nodash_with_tz }}",
            "filters": "{{ logical_date | ds }} {{ data_interval_end | ts_nodash }}",
            "key": "{{ task_instance_key_str }}",
            "macros": [
                "{{ macros.ds_add(ds, -9) }}",
                "{{ macros.ds_format(ds, '%Y-%m-%d', '%d/%m/%y') }}",
                "{{ logical_date + macros.timedelta(hours=1) }}",
                "{{ double(21) }}",
            ],
            "literal": literal("{{ ds }}"),
        }
    )
    echo.override(task_id="undefined_name")("{{ nothing_by_this_name }}")
    PythonOperator(
        task_id="templates_dict",
        python_callable=lambda templates_dict: templates_dict,
        templates_dict={"day": "{{ ds }}"},
    )


with DAG("no_logical_date"):
    dates()
    echo("{{ ds }}")


with DAG(
    "manual_data_interval",
    description=DATED,
    schedule=CronDataIntervalTimetable("0 2 * * *", timezone="Europe/Berlin"),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
):
    dates()


with DAG("task_date_bounds", description=DATED, start_date=datetime(2025, 1, 1, tzinfo=UTC)):
    echo.override(task_id="current")(1)
    echo.override(task_id="not_begun", start_date=datetime(2025, 6, 1, tzinfo=UTC))(2)
    echo.override(task_id="retired", end_date=datetime(2025, 2, 1, tzinfo=UTC))(3)


with DAG("native_templates", render_template_as_native_obj=True, params={"sizes": [1, 2]}):
    echo(["{{ params.sizes }}", "{{ params.sizes | sum }}", "{{ none }}"])


with DAG("plugin_macro"):
    echo("{{ macros.conformance.shout('hello') }}")


with DAG("variables"):

    @task
    def from_environment():
        return [
            GREETING_AT_IMPORT,
            Variable.get("greeting"),
            Variable.get("limits", deserialize_json=True),
            Variable.get("absent", default="fallback"),
        ]

    @task
    def write():
        Variable.set("stored", {"n": 1}, serialize_json=True)
        Variable.set("short_lived", "x")
        Variable.delete("short_lived")

    @task
    def read_stored():
        return [Variable.get("stored", deserialize_json=True), Variable.get("short_lived", None)]

    @task
    def missing():
        return Variable.get("absent")

    from_environment()
    write() >> read_stored()
    missing()
    echo("{{ var.value.greeting }} {{ var.json.limits.rows }} {{ var.value.get('absent', 0) }}")


with DAG("connections"):

    @task
    def from_uri():
        found = BaseHook.get_connection("warehouse")
        fields = ("conn_type", "host", "port", "login", "password", "schema", "extra_dejson")
        return {field: getattr(found, field) for field in fields}

    @task
    def unknown():
        return Connection.get("absent").host

    from_uri()
    unknown()
    echo("{{ conn.shop.host }} {{ conn.shop.extra_dejson.page }}")
