"""Waiting for outside work, together with retries, maps and time-outs."""

import os
import sys
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor, WaitSensor
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import (
    DAG,
    BaseOperator,
    BaseSensorOperator,
    PokeReturnValue,
    ResumableJobMixin,
    TaskGroup,
    Variable,
    task,
    task_group,
)
from airflow.sdk.exceptions import AirflowSkipException
from conformance_plugin import CuriousTrigger, ScriptedTrigger

RESCHEDULE_SECONDS = float(os.environ.get("RESCHEDULE_SECONDS", 0.05))
ONE_RETRY = {"retries": 1, "retry_delay": timedelta(0)}
NEVER = TimeDeltaTrigger(timedelta(days=1))
MOMENT = timedelta(seconds=0.2)
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
DATED = '{"logical_date": "2025-03-09T00:00:00Z"}'


@task
def echo(value):
    return value


with DAG("rescheduled_sensors_that_retry", default_args=ONE_RETRY):

    @task.sensor(mode="reschedule", poke_interval=RESCHEDULE_SECONDS)
    def partition(fails_at, ti, task_reschedule_count, task_state_store):
        pokes = [*task_state_store.get("pokes", []), [ti.try_number, task_reschedule_count]]
        task_state_store.set("pokes", pokes)
        ti.xcom_push(key=f"poke_{len(pokes)}", value=True)
        if len(pokes) == fails_at:
            raise ConnectionError
        return PokeReturnValue(len(pokes) == 3, xcom_value=pokes)

    echo.expand(value=partition.expand(fails_at=[1, 2]))


class Job(BaseOperator):
    """Submits, defers, and then does what `then` says for this try."""

    template_fields = ("title",)

    def __init__(self, *, trigger, then=(), title=None, **kwargs):
        super().__init__(**kwargs)
        self.trigger, self.then, self.title = trigger, then, title

    def execute(self, context):
        context["ti"].xcom_push(key="job", value=f"job-{context['ti'].try_number}")
        kwargs = {"at": LONG_AGO, "ids": (1, 2), "span": MOMENT}
        self.defer(trigger=self.trigger, method_name="finish", kwargs=kwargs)

    def finish(self, context, event, **kwargs):
        ti = context["ti"]
        match dict(enumerate(self.then, 1)).get(ti.try_number):
            case "fail":
                raise RuntimeError("planned")
            case "skip":
                raise AirflowSkipException
        job = ti.xcom_pull(task_ids=ti.task_id, key="job", map_indexes=ti.map_index)
        kinds = {name: type(value).__name__ for name, value in kwargs.items()}
        return {"event": event, "job": job, "title": self.title, "kinds": kinds}


class DeferringSensor(BaseSensorOperator):
    def execute(self, context):
        self.defer(trigger=NEVER, method_name="execute", timeout=MOMENT)


with DAG("deferred_jobs", default_args=ONE_RETRY):
    fired = ScriptedTrigger("fire", "done")
    Job(task_id="fails_once", trigger=fired, then=["fail"], title="try {{ ti.try_number }}")
    Job(task_id="skips", trigger=fired, then=["skip"]) >> EmptyOperator(task_id="after_skip")
    Job(task_id="without_xcom", trigger=fired, do_xcom_push=False)
    Job(task_id="rich_payload", trigger=ScriptedTrigger("fire", {"at": LONG_AGO, "ids": (1, 2)}))
    Job(task_id="curious", trigger=CuriousTrigger())
    Job.partial(task_id="one_at_a_time", trigger=fired, max_active_tis_per_dag=1).expand(
        title=["a", "b"]
    )


with DAG("deferred_jobs_that_take_too_long", default_args=ONE_RETRY):
    DeferringSensor(task_id="sensor")
    DeferringSensor(task_id="soft_sensor", soft_fail=True) >> EmptyOperator(task_id="after")


with DAG("deferral_in_groups_and_loops"):

    @task_group
    def each(title):
        return echo(Job(task_id="job", trigger=ScriptedTrigger("fire"), title=title).output)

    @task_group
    def again():
        Job(task_id="job", trigger=CuriousTrigger(), title="{{ loop.index }}")

    each.expand(title=["a", "b"]) >> again.loop(max_iterations=2)


with DAG("standard_sensors", description=DATED):
    TimeDeltaSensor(task_id="delta", delta=MOMENT, deferrable=True, end_from_trigger=True)
    WaitSensor(task_id="wait", time_to_wait=MOMENT, deferrable=True)
    DateTimeSensorAsync(task_id="early", target_time=LONG_AGO, start_from_trigger=True)
    DateTimeSensorAsync.partial(task_id="mapped", end_from_trigger=True).expand(
        target_time=["{{ ds }}", "2020-01-01"]
    )
    FileSensor(task_id="file", filepath=sys.executable, fs_conn_id="files", deferrable=True)
    FileSensor(task_id="no_connection", filepath="x", fs_conn_id="missing", soft_fail=True)


class Resumable(ResumableJobMixin, BaseOperator):
    def execute(self, context):
        return self.execute_resumable(context)

    def submit_job(self, context):
        return f"job-{context['ti'].try_number}"

    def get_job_status(self, external_id, context):
        return "running"

    def is_job_active(self, status):
        return True

    def is_job_succeeded(self, status):
        return False

    def poll_until_complete(self, external_id, context):
        if context["ti"].try_number == 1:
            raise ConnectionError

    def get_job_result(self, external_id, context):
        return external_id


with DAG("resumable_jobs", default_args=ONE_RETRY):
    Resumable(task_id="reconnects")
    Resumable(task_id="starts_over", durable=False)


with DAG("child", params={"fail": False}, tags=["triggered_by_other_dag"]):

    @task
    def part(number, params):
        if params["fail"] and number == 2:
            raise ValueError
        return number

    @task(trigger_rule="all_done")
    def about(dag_run):
        return [dag_run.run_id, dag_run.conf, str(dag_run.data_interval_start)]

    @task.skip_if(lambda context: True)
    @task
    def optional():
        pass

    with TaskGroup("parts"):
        parts = part.expand(number=[1, 2])
    parts >> [about(), EmptyOperator(task_id="end")]
    optional()


with DAG("children_in_a_map", tags=["needs_other_dag"]):
    children = TriggerDagRunOperator.partial(
        task_id="start",
        trigger_dag_id="child",
        logical_date=None,
        wait_for_completion=True,
        deferrable=True,
        poke_interval=0.2,
    ).expand_kwargs(
        echo(["good", "bad"]).map(
            lambda name: {"trigger_run_id": name, "conf": {"fail": name == "bad"}}
        )
    )

    @task(trigger_rule="all_done")
    def look(ti):
        bad = {"dag_id": "child", "run_ids": ["bad"]}
        return {
            "about": ti.xcom_pull("about", dag_id="child", run_id="good"),
            "parts": list(ti.xcom_pull("parts.part", dag_id="child", run_id="good")),
            "states": ti.get_task_states(**bad),
            "in_group": ti.get_task_states(**bad, task_group_id="parts", map_index=1),
            "failed": ti.get_ti_count(**bad, states=["failed", "upstream_failed"]),
            "crumbs": sorted(
                [it["task_id"], it["map_index"], it["state"]]
                for it in ti.get_task_breadcrumbs("child", "bad")
            ),
        }

    children >> look()

    TriggerDagRunOperator(
        task_id="retried",
        trigger_dag_id="child",
        trigger_run_id="retried",
        logical_date=None,
        conf={"fail": True},
        wait_for_completion=True,
        reset_dag_run=True,
        poke_interval=0.2,
        **ONE_RETRY,
    )
    TriggerDagRunOperator(task_id="bad_conf", trigger_dag_id="child", conf="{not json")


with DAG("sensors_on_a_child", description=DATED, tags=["needs_other_dag"]):

    def watch(task_id, **options):
        return ExternalTaskSensor(
            task_id=task_id, external_dag_id="child", poke_interval=0.2, **options
        )

    def start(task_id, **options):
        return TriggerDagRunOperator(
            task_id=task_id,
            trigger_dag_id="child",
            trigger_run_id=task_id,
            logical_date="{{ logical_date }}",
            **options,
        )

    failed = {"allowed_states": ["failed"], "failed_states": ["success"], "poke_interval": 0.2}
    sees_failure = {"failed_states": ["failed"]}
    start("dated", conf={"fail": True}, wait_for_completion=True, **failed) >> [
        start("same_date"),
        watch(
            "several",
            external_task_ids=["about", "optional"],
            allowed_states=["success", "skipped"],
        ),
        watch("mapped", external_task_id="parts.part", **sees_failure),
        watch("softly", external_task_id="parts.part", soft_fail=True, **sees_failure),
        watch("group", external_task_group_id="parts", **sees_failure),
        watch("deferred_group", external_task_group_id="parts", deferrable=True, **sees_failure),
        watch("deferred_run", allowed_states=["failed"], deferrable=True),
        watch(
            "deferred_skip",
            external_task_id="optional",
            skipped_states=["skipped"],
            deferrable=True,
        ),
        watch("unknown_group", external_task_group_id="nothing", timeout=0.2),
        watch("checked", external_task_id="about", check_existence=True),
    ]


with DAG("other_interpreters_in_a_map", description=DATED, tags=["needs_processes"]):
    options = {"python": sys.executable, "expect_airflow": False}

    @task.external_python(**options, skip_on_exit_code=3, multiple_outputs=True)
    def convert(status, ds=None):
        import sys

        if status:
            sys.exit(status)
        return {"day": ds, "status": status}

    @task.bash(env={"WORD": "{{ var.value.greeting }}"}, output_processor=str.split)
    def shout(count):
        return f"echo $WORD {count}"

    @task
    async def remember(value, ti):
        await ti.axcom_push(key="copy", value=value)
        return [await ti.axcom_pull(task_ids="shout", map_indexes=0), Variable.get("greeting")]

    convert.expand(status=[0, 3])
    remember.expand(value=shout.expand(count=[1, 2]))
