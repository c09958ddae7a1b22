"""Retries, time-outs, dying processes, and what ends a whole run."""

import os
import signal
import sys
import time
from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import (
    DAG,
    ChainRetryPolicy,
    ExceptionRetryPolicy,
    RetryAction,
    RetryRule,
    task,
)
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

SOON = timedelta(seconds=0.05)
RESCHEDULE_SECONDS = float(os.environ.get("RESCHEDULE_SECONDS", 0.05))
ONE_RETRY = {"retries": 1, "retry_delay": SOON}


@task
def raise_until(error, try_number_that_works=None, ti=None):
    ti.xcom_push(key=f"try_{ti.try_number}", value=True)
    if ti.try_number != try_number_that_works:
        raise error
    return ti.try_number


with DAG("retries", default_args={"retries": 2, "retry_delay": SOON}):
    raise_until.override(task_id="third_time_lucky")(ValueError, 3) >> EmptyOperator(task_id="on")
    raise_until.override(task_id="never_works")(ValueError) >> EmptyOperator(task_id="blocked")
    raise_until.override(task_id="no_retries", retries=0)(ValueError)
    raise_until.override(task_id="fails_for_good")(AirflowFailException("planned"))
    raise_until.override(task_id="skips")(AirflowSkipException("planned"))
    raise_until.override(task_id="backs_off", retry_exponential_backoff=2, max_retry_delay=SOON)(
        ValueError, 3
    )


with DAG("retry_policies", default_args={"retries": 2, "retry_delay": timedelta(hours=1)}):
    give_up = ExceptionRetryPolicy(rules=[RetryRule(exception=KeyError, action=RetryAction.FAIL)])
    hurry = ExceptionRetryPolicy(rules=[RetryRule(exception=OSError, retry_delay=SOON)])
    come_back = ExceptionRetryPolicy(
        rules=[
            RetryRule(
                exception=OSError,
                action=RetryAction.RESCHEDULE,
                retry_delay=timedelta(seconds=RESCHEDULE_SECONDS),
                reschedule_timeout=timedelta(hours=1),
            )
        ]
    )

    @task(retry_policy=come_back)
    def rescheduled(task_reschedule_count):
        if task_reschedule_count < 2:
            raise OSError("busy")
        return task_reschedule_count

    rescheduled()
    raise_until.override(task_id="gives_up", retry_policy=give_up)(KeyError)
    raise_until.override(task_id="own_delay", retry_policy=hurry)(OSError, 2)
    raise_until.override(task_id="still_bounded", retry_policy=hurry)(OSError)
    raise_until.override(task_id="unmatched", retry_policy=give_up, retry_delay=SOON)(OSError, 2)
    raise_until.override(task_id="chained", retry_policy=ChainRetryPolicy([give_up, hurry]))(
        OSError, 2
    )


with DAG("execution_timeouts", default_args=ONE_RETRY):

    @task(execution_timeout=timedelta(seconds=0.2))
    def too_slow():
        time.sleep(600)

    @task(execution_timeout=timedelta(minutes=10))
    def in_time():
        return "done"

    too_slow() >> EmptyOperator(task_id="blocked")
    in_time()


with DAG("system_exit", default_args=ONE_RETRY):

    @task
    def leave(status):
        sys.exit(status)

    leave.override(task_id="status_0")(0)
    leave.override(task_id="status_3")(3)


with DAG("dying_processes", default_args=ONE_RETRY, tags=["needs_processes"]):

    @task
    def killed(tries, ti):
        if ti.try_number <= tries:
            os.kill(os.getpid(), signal.SIGKILL)
        return "survived"

    @task
    def vanishes(status):
        os._exit(status)

    killed.override(task_id="killed_once")(1)
    killed.override(task_id="killed_twice")(2) >> EmptyOperator(task_id="blocked")
    killed.override(task_id="killed_without_retries", retries=0)(1)
    vanishes.override(task_id="exits_0")(0)
    vanishes.override(task_id="exits_1")(1)


LEFT_BEHIND = []

with DAG("fresh_processes", tags=["needs_processes"]):

    @task
    def litter():
        found = [len(LEFT_BEHIND), os.environ.get("LEFT_BEHIND")]
        LEFT_BEHIND.append(1)
        os.environ["LEFT_BEHIND"] = "yes"
        return found

    litter() >> litter()


# Airflow skips the rest, and a run whose leaves are all skipped succeeds.
with DAG("fail_fast", fail_fast=True):
    broken = raise_until(ValueError)
    EmptyOperator(task_id="before") >> broken
    broken >> EmptyOperator(task_id="next") >> EmptyOperator(task_id="last")


with DAG("fail_fast_stops_running_tasks", fail_fast=True, tags=["needs_processes"]):

    @task
    def endless(ti):
        ti.xcom_push(key="started", value=True)
        time.sleep(600)

    @task
    def fails_meanwhile(ti):
        while not ti.xcom_pull(task_ids="endless", key="started"):
            time.sleep(0.1)
        raise ValueError

    endless() >> EmptyOperator(task_id="after_endless")
    fails_meanwhile()


with DAG("run_timeout", dagrun_timeout=timedelta(seconds=0.5)):

    @task.sensor(mode="reschedule", poke_interval=3600)
    def stuck():
        return False

    stuck() >> EmptyOperator(task_id="after", trigger_rule="all_done")
