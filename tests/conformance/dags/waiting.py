"""Sensors, deferral and async tasks."""

import asyncio
import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.bash import BashSensor
from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.providers.standard.triggers.temporal import DateTimeTrigger, TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, PokeReturnValue, task
from airflow.triggers.base import StartTriggerArgs
from conformance_plugin import ScriptedTrigger

RESCHEDULE_SECONDS = float(os.environ.get("RESCHEDULE_SECONDS", 0.05))
ONE_RETRY = {"retries": 1, "retry_delay": timedelta(0)}
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@task.sensor
def third_poke(task_state_store, task_reschedule_count):
    pokes = task_state_store.get("pokes", 0) + 1
    task_state_store.set("pokes", pokes)
    return PokeReturnValue(pokes == 3, xcom_value=[pokes, task_reschedule_count])


def sensor(task_id, condition, **options):
    return PythonSensor(task_id=task_id, python_callable=condition, **options)


for mode, interval in {"poke": 0.05, "reschedule": RESCHEDULE_SECONDS}.items():
    poking = {"mode": mode, "poke_interval": interval}
    with DAG(f"sensors_in_{mode}_mode", default_args=poking | ONE_RETRY):
        third_poke.override(**poking)() >> EmptyOperator(task_id="after")
        sensor("times_out", lambda: False, timeout=0.2) >> EmptyOperator(task_id="blocked")
        sensor("soft", lambda: False, timeout=0.2, soft_fail=True) >> EmptyOperator(task_id="idle")
        sensor("raises", lambda: 1 / 0)


with DAG("sensor_options", default_args={"poke_interval": 0.05}):
    sensor("raises_softly", lambda: 1 / 0, soft_fail=True)
    sensor("raises_silently", lambda: 1 / 0, silent_fail=True, timeout=0.2)
    sensor("never_fails", lambda: 1 / 0, never_fail=True)
    BashSensor(task_id="bash", bash_command="true")


class Defers(BaseOperator):
    def __init__(self, *, trigger, times=1, patience=None, **kwargs):
        super().__init__(**kwargs)
        self.trigger, self.times, self.patience = trigger, times, patience

    def execute(self, context):
        context["ti"].xcom_push(key="executed_in_try", value=context["ti"].try_number)
        self.wait(1)

    def wait(self, count):
        self.defer(
            trigger=self.trigger,
            method_name="resume",
            kwargs={"count": count},
            timeout=self.patience,
        )

    def resume(self, context, event, count):
        if count < self.times:
            self.wait(count + 1)
        return {"event": event, "count": count}


class StartsInTheTriggerer(BaseOperator):
    start_from_trigger = True
    start_trigger_args = StartTriggerArgs(
        trigger_cls="conformance_plugin.ScriptedTrigger",
        trigger_kwargs={"act": "fire", "payload": "early"},
        next_method="resume",
    )

    def execute(self, context):
        return "started in a worker"

    def resume(self, context, event):
        return event


with DAG("deferral"):
    once = Defers(task_id="once", trigger=ScriptedTrigger("fire", {"rows": [1, 2]}))
    once >> EmptyOperator(task_id="after")
    Defers(task_id="twice", trigger=ScriptedTrigger("fire", "again"), times=2)
    Defers(task_id="on_a_date", trigger=DateTimeTrigger(LONG_AGO))
    DateTimeSensorAsync(task_id="sensor", target_time=LONG_AGO)
    Defers.partial(task_id="mapped", trigger=ScriptedTrigger("fire")).expand(times=[1, 2])


with DAG("deferral_from_the_start"):
    StartsInTheTriggerer(task_id="early")


with DAG("triggers_that_end_the_task", default_args=ONE_RETRY):
    for act in ("succeed", "fail", "skip"):
        ended = Defers(task_id=act, trigger=ScriptedTrigger(act, {"from_trigger": 1}))
        ended >> EmptyOperator(task_id=f"after_{act}")


with DAG("triggers_that_go_wrong", default_args=ONE_RETRY):
    Defers(task_id="raises", trigger=ScriptedTrigger("raise"))
    Defers(task_id="ends_silently", trigger=ScriptedTrigger("end_silently"))
    Defers(
        task_id="times_out",
        trigger=TimeDeltaTrigger(timedelta(days=1)),
        patience=timedelta(seconds=0.2),
    )


with DAG("async_tasks"):

    @task
    async def gather(numbers):
        return await asyncio.gather(*(asyncio.sleep(0.01, number * 2) for number in numbers))

    @task
    async def add_one(number):
        return number + 1

    @task
    async def fails():
        raise ValueError

    add_one.expand(number=gather([1, 2]))
    fails()
