"""Features that meet each other, as they do in real pipelines."""

import os
from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import (
    BranchPythonOperator,
    PythonOperator,
    ShortCircuitOperator,
)
from airflow.sdk import (
    DAG,
    Label,
    Param,
    TaskGroup,
    XComArg,
    chain,
    chain_linear,
    setup,
    task,
    task_group,
    teardown,
)
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

RESCHEDULE_SECONDS = float(os.environ.get("RESCHEDULE_SECONDS", 0.05))
ONE_RETRY = {"retries": 1, "retry_delay": timedelta(0)}


@task
def echo(value=None):
    if value == "skip":
        raise AirflowSkipException
    if value == "fail":
        raise RuntimeError("planned")
    return value


@task
def collect(values):
    return None if values is None else list(values)


def named(task_id, **options):
    return echo.override(task_id=task_id, **options)


def empty(task_id, rule="all_success"):
    return EmptyOperator(task_id=task_id, trigger_rule=rule)


with DAG("a_cluster_for_each_tenant"):

    @task_group
    def tenant(name):
        @task.branch
        def choose(name):
            return {"big": "tenant.full", "small": "tenant.delta"}.get(name)

        create, choice = named("create")(name), choose(name)
        loads = [named("full")("fail"), named("delta")(name)]
        publish = named("publish", trigger_rule="none_failed_min_one_success")(name)
        create >> choice >> loads >> publish >> named("delete")(create).as_teardown(setups=create)
        return publish

    published = tenant.expand(name=named("tenants")(["big", "small", "idle"]))
    collect.override(task_id="report", trigger_rule="all_done")(published)
    published >> empty("alert", "one_failed")


with DAG("groups_inside_a_mapped_group"):

    @task_group
    def table(name, settings):
        @task(multiple_outputs=True)
        def describe(name, settings, ti):
            return {
                "path": f"{settings['root']}/{name}",
                "of": [ti.map_index, ti.expanded_ti_count],
            }

        described = describe(name, settings)
        with TaskGroup("checks") as checks:
            named("rows")(described["path"])
            with TaskGroup("flat", prefix_group_id=False):
                named("nulls")(described["of"])
        pull = "echo {{ ti.xcom_pull(task_ids='table.checks.rows', map_indexes=ti.map_index) }}"
        checks >> BashOperator(task_id="announce", bash_command=pull)
        return described["path"]

    settings = named("settings")({"root": "lake"})
    collect(table.partial(settings=settings).expand(name=["orders", "users"]))


with DAG("a_map_feeds_a_mapped_group"):
    doubled = task(task_id="double")(lambda number: 2 * number).expand(number=[1, 2])

    @task_group
    def each(number, everything):
        @task
        def share(number, everything):
            return number / sum(everything)

        return share(number, everything)

    collect(each.partial(everything=doubled).expand(number=doubled))


with DAG("mapped_groups_in_a_row"):

    @task_group
    def first(item):
        echo(item)

    @task_group
    def second(item):
        named("lenient", trigger_rule="none_failed")(item)
        named("strict")(item)

    (
        first.expand(item=["a", "skip"])
        >> second.expand(item=["x", "y", "z"])
        >> empty("end", "all_done")
    )


with DAG("a_mapped_group_over_derived_rows"):
    files, sizes = named("files")(["a", "b", "c"]), named("sizes")([1, 0])

    def as_arguments(row):
        if row[1] == 0:
            raise AirflowSkipException
        return {"file": row[0], "size": row[1]}

    @task_group
    def load(file, size):
        return echo([file, size])

    rows = files.zip(sizes, fillvalue=9).map(as_arguments)
    collect.override(trigger_rule="none_failed")(load.expand_kwargs(rows))


with DAG("derived_maps"):
    left = named("left").expand(value=[1, 2])
    right = named("right").expand(value=[[10], [20], [30]])
    prices = named("prices")({"a": 1, "b": 2})
    named("zip_of_maps").expand(value=left.zip(right))
    named("concat_of_maps").expand(value=left.concat(right.map(lambda row: row[0])))
    named("items").expand(value=prices.map(lambda item: str(item)))
    named("map_raises").expand(value=left.map(lambda number: 1 / (number - 1)))
    collect.override(task_id="whole_map")(left.map(lambda number: -number))
    collect.override(task_id="whole_zip")(left.zip(prices.map(str)))
    named("nested")({"all": [collect(left)], "price": prices})


with DAG("maps_with_holes"):
    holes = named("holes").expand(value=["a", None, "skip", "d"])
    lenient = {"trigger_rule": "none_failed"}
    named("zipped", **lenient).expand(value=holes.zip(named("numbers")([1, 2, 3])))

    @task(**lenient)
    def look(values, ti):
        return {
            "lazy": [len(values), values[1], list(values[::-1])],
            "by_index": list(ti.xcom_pull(task_ids="holes", map_indexes=range(4), default="-")),
            "two_tasks": list(ti.xcom_pull(task_ids=["holes", "numbers"])),
        }

    XComArg(holes.operator.dag.get_task("numbers")) >> look(holes)


with DAG("branches_around_maps"):

    def route(kind):
        return {"csv": "parse_csv", "json": "parse_json"}[kind]

    routes = BranchPythonOperator.partial(task_id="route", python_callable=route).expand(
        op_args=[["csv"], ["csv"]]
    )
    routes >> [empty("parse_csv"), empty("parse_json")]

    @task.branch
    def mode():
        return ["backfill_days", "notify"]

    @task_group
    def by_region(region):
        named("sync")(region) >> empty("done", "none_failed")

    days = named("backfill_days")([1, 2])
    mode() >> Label("either") >> [days, empty("notify"), by_region.expand(region=["n", "s"])]
    named("day").expand(value=days)


with DAG("short_circuit_above_a_mapped_group_and_a_loop"):

    @task_group
    def each(item):
        echo(item) >> empty("regardless", "all_done")

    @task_group
    def polish():
        empty("step", "all_done")

    for name, ignores_rules in {"hard": True, "soft": False}.items():
        with TaskGroup(name):
            gate = ShortCircuitOperator(
                task_id="gate", python_callable=list, ignore_downstream_trigger_rules=ignores_rules
            )
            gate >> each.expand(item=[1, 2]) >> polish.loop(max_iterations=2)


with DAG("mapped_setups_and_teardowns"):
    shards = named("shards")(["a", "fail"])
    opened = named("open").expand(value=shards)
    closed = named("close").expand(value=shards)
    opened >> named("work")() >> closed.as_teardown(setups=opened)

    lock = named("lock")("key")
    unlock = named("unlock").expand(value=named("holders")([]))
    lock >> named("guarded")() >> unlock.as_teardown(setups=lock)


with DAG("nested_setups"):

    @setup
    def create(name):
        return name

    @teardown(on_failure_fail_dagrun=True)
    def delete(name):
        return f"deleted {name}"

    @teardown
    def empty_bucket():
        pass

    @task.branch
    def nothing_to_do():
        return None

    cluster = create("cluster")
    with cluster >> delete("cluster"):
        with TaskGroup("stage") as stage, create("bucket") >> empty_bucket():
            nothing_to_do() >> named("load")()
        stage >> named("verify", trigger_rule="none_failed")()


with DAG("a_loop_between_a_setup_and_a_teardown"):

    @task_group
    def page():
        @task.sensor(mode="reschedule", poke_interval=RESCHEDULE_SECONDS)
        def ready(task_reschedule_count, *, loop):
            return loop.index == 2 or task_reschedule_count > 0

        @task(**ONE_RETRY)
        def fetch(task_state_store, ti, *, loop):
            seen = task_state_store.get("seen", [])
            task_state_store.set("seen", [*seen, ti.try_number])
            if loop.index == 1 and ti.try_number == 1:
                raise ConnectionError
            return seen

        session = named("connect")()
        session >> ready() >> (fetched := fetch())
        fetched >> named("disconnect")().as_teardown(setups=session)

    token = named("log_in")("token")
    pages = page.loop(max_iterations=3, until=lambda loop: loop.index == 2)
    token >> pages >> named("log_out")(token).as_teardown(setups=token)


with DAG("a_loop_is_read_from_outside"):
    scores = []

    @task_group
    def train():
        @task(multiple_outputs=True)
        def fit(ti, *, loop):
            return {"score": loop.index, "own": ti.xcom_pull(task_ids="train.seed")}

        seed = task(task_id="seed")(lambda *, loop: loop.index * 10)()
        seed >> (fitted := fit())
        scores.extend([seed, fitted["score"]])

    @task
    def pull(ti):
        return list(ti.xcom_pull(task_ids="train.fit", key="own"))

    train.loop(max_iterations=2) >> pull()
    collect(scores[1])


with DAG("conditions_on_mapped_tasks"):

    @task.run_if(lambda context: context["ti"].map_index != 1, skip_message="not this one")
    @task
    def load(name):
        return name

    def veto(context):
        raise AirflowSkipException

    def reject(context, result):
        raise AirflowFailException(result)

    loaded = load.expand(name=["a", "b", "c"])
    for rule in ("all_done_min_one_success", "one_done", "none_skipped", "all_skipped"):
        loaded >> empty(rule, rule)
    PythonOperator(task_id="vetoed", python_callable=lambda: 1, pre_execute=veto)
    PythonOperator(task_id="rejected", python_callable=lambda: 1, post_execute=reject, **ONE_RETRY)


with DAG(
    "maps_from_params",
    params={"regions": Param(["north"], type="array"), "limit": Param(1, type="integer")},
    description='{"conf": {"regions": ["east", "west"]}}',
    render_template_as_native_obj=True,
    user_defined_filters={"loud": str.upper},
) as dag:
    regions = named("regions")("{{ params.regions }}")
    named("rendered").expand(value=["{{ params.limit + 1 }}", "{{ 'a' | loud }}"])
    BashOperator.partial(
        task_id="export",
        bash_command="echo $REGION-{{ params.limit }}",
        map_index_template="{{ task.env['REGION'] }}",
    ).expand(env=regions.map(lambda region: {"REGION": region}))
    BashOperator.partial(task_id="own_params", bash_command="echo n{{ params.n }}").expand(
        params=[{"n": 1}, {"n": 2}]
    )
    named("dag_param")(dag.param("limit", 1))
    named("label_of_a_failure", map_index_template="{{ task.op_kwargs.value }}").expand(
        value=["fail", "skip"]
    )


with DAG("empty_groups_and_lattices"):
    with TaskGroup("unused") as unused:
        pass
    with TaskGroup("used") as used:
        chain_linear([named("a")(), named("b")("skip")], [empty("c", "one_success"), empty("d")])
    chain(named("start")(), unused, used, empty("end", "none_failed"))
    named("broken")("fail") >> named("anyway", trigger_rule="always")(1)


with DAG("fail_fast_among_waiting_tasks", fail_fast=True, tags=["needs_processes"]):

    @task.sensor(mode="reschedule", poke_interval=3600)
    def patient():
        return False

    @task(retries=1, retry_delay=timedelta(hours=1))
    def retries_later():
        raise ValueError

    @task.sensor(poke_interval=0.2)
    def fails_last(ti):
        states = ["up_for_reschedule", "up_for_retry"]
        if ti.get_ti_count(ti.dag_id, run_ids=[ti.run_id], states=states) == 2:
            raise AirflowFailException

    create = named("create")()
    (
        create
        >> [patient(), retries_later(), fails_last()]
        >> named("delete")().as_teardown(setups=create)
    )
