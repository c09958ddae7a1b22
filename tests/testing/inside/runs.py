import asyncio
import json
import logging
import os
import signal
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import pendulum
import psutil
import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import (
    DAG,
    Asset,
    Connection,
    DagRunState,
    Param,
    TaskInstanceState,
    Variable,
    task,
)
from airflow.sdk.exceptions import ParamValidationError
from airflow.sdk.execution_time import task_runner
from airflow.timetables.base import DataInterval, Timetable
from airflow.utils import state as core

DAY = pendulum.datetime(2025, 3, 9)


def dag_of(function, dag_id="one", params=None, **options):
    with DAG(dag_id, params=params) as dag:
        task(task_id="work", **options)(function)()
    return dag


def value(run, task_id="work"):
    return run.get_task_instance(task_id).xcom_pull()


def pipeline():
    with DAG("pipeline", params={"factor": 2}) as dag:

        @task
        def numbers():
            return [1, 2, 3]

        @task
        def scale(number, params):
            return number * params["factor"]

        @task(multiple_outputs=True)
        def total(numbers):
            return {"sum": sum(numbers)}

        @task(retries=3)
        def invert(number):
            return 1 / number

        invert(total(scale.expand(number=numbers()))["sum"])
    return dag


def test_the_run_has_what_tests_look_at(capsys):
    run = pipeline().test(logical_date=DAY, run_conf={"factor": 0})

    assert run.state == "failed" and run.state == DagRunState.FAILED
    assert run.state is core.DagRunState.FAILED
    assert (run.conf, run.logical_date, run.data_interval_end) == ({"factor": 0}, DAY, DAY)
    assert run.run_id.startswith("manual__") and run.start_date < run.end_date
    assert len(run.get_task_instances()) == 6
    [failed] = run.get_task_instances(state=[TaskInstanceState.FAILED])
    assert (failed.task_id, failed.try_number, failed.map_index) == ("invert", 4, -1)
    assert isinstance(failed.error, ZeroDivisionError)
    assert run.get_task_instance("scale") is None
    assert run.get_task_instance("scale", map_index=2).state == "success"
    output = capsys.readouterr().out
    assert "Task instance state updated dag_id=pipeline task_id=total new_state=success" in output
    assert output.count("task_id=invert new_state=up_for_retry") == 3
    assert f"DagRun Finished: dag_id=pipeline, run_id={run.run_id}, state=failed" in output


def test_xcoms_are_pulled_as_on_airflow():
    pull = pipeline().test().get_task_instance("invert").xcom_pull

    assert pull() == 1 / 12
    assert pull("numbers") == [1, 2, 3]
    assert pull("scale") == [2, 4, 6]
    assert pull("scale", map_indexes=0) == 2
    assert pull("scale", map_indexes=[2, 0]) == [6, 2]
    assert pull(["total", "numbers"]) == [{"sum": 12}, [1, 2, 3]]
    assert pull("total", key="sum") == pull(key="sum") == 12
    assert pull("numbers", key="other", default="none") == "none"


def test_tasks_run_on_the_calling_thread_where_mocks_and_tracers_are():
    traced = []
    dag = dag_of(lambda: [threading.get_ident(), json.__name__, os.getlogin()])

    sys.setprofile(lambda frame, *_: traced.append(frame.f_code.co_name))
    with mock.patch("os.getlogin", return_value="ada"):
        run = dag.test()
    sys.setprofile(None)

    assert value(run) == [threading.get_ident(), "json", "ada"]
    assert "<lambda>" in traced


def test_a_breakpoint_stops_in_the_task(monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals))

    dag_of(lambda ds: breakpoint()).test(logical_date=DAY)

    assert stops == [{"ds": "2025-03-09"}]


def test_a_task_in_another_interpreter_reaches_the_runs_variables(airflow_variables):
    airflow_variables["word"] = "far"
    with DAG("external") as dag:

        @task.external_python(python=sys.executable)
        def work():
            from airflow.sdk import Variable

            return Variable.get("word")

        work()

    assert value(dag.test()) == "far"


def test_the_dag_runs_as_the_test_has_changed_it():
    dag = dag_of(lambda: "first")
    assert value(dag.test()) == "first"

    dag.get_task("work").python_callable = lambda: "second"
    BashOperator(task_id="added", bash_command="echo {{ macros.shout.loudly('new') }}", dag=dag)

    run = dag.test()
    assert (value(run), value(run, "added")) == ("second", "NEW")


def test_a_run_leaves_the_dag_as_it_was():
    class Query:
        template_fields = ("day",)
        day = "{{ ds }}"

    def work(query, params):
        params["seen"].append(params["word"])
        return [query.day, params["seen"]]

    with DAG("again", params={"word": "default", "seen": []}) as dag:
        PythonOperator(task_id="work", python_callable=work, op_args=[Query()], run_as_user="other")

    assert value(dag.test(logical_date=DAY, run_conf={"word": "own"})) == ["2025-03-09", ["own"]]
    assert value(dag.test(logical_date=DAY.add(days=1))) == ["2025-03-10", ["default"]]
    assert dag.get_task("work").run_as_user == "other"


def test_a_run_leaves_the_process_as_it_was(tmp_path):
    def surroundings():
        return (
            dict(os.environ),
            Path.cwd(),
            [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGALRM)],
            signal.getitimer(signal.ITIMER_REAL)[0] > 0,
            (logging.root.level, logging.root.handlers[:], sys.stdout),
            task_runner.SUPERVISOR_COMMS,
            threading.active_count(),
            psutil.Process().num_fds(),
        )

    def meddle():
        os.environ["LEFT_BEHIND"] = "yes"
        os.chdir(tmp_path)
        logging.basicConfig(level=1, force=True)

    dag_of(lambda: None).test()
    before = surroundings()

    assert dag_of(meddle, execution_timeout=timedelta(minutes=1)).test().state == "success"
    assert surroundings() == before


def test_ctrl_c_ends_the_test_and_is_not_retried():
    tries = []

    def interrupt():
        tries.append(1)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        dag_of(interrupt, retries=5).test()

    assert tries == [1]
    assert value(dag_of(lambda: "fine").test()) == "fine"


def test_dates_may_be_naive_or_missing():
    dag = dag_of(lambda dag_run: str(dag_run.logical_date))

    assert value(dag.test(logical_date=None)) == "None"
    assert value(dag.test(logical_date=datetime(2999, 1, 1))) == "2999-01-01 00:00:00+00:00"
    run = dag.test(run_after=DAY)
    assert run.run_after == DAY and run.logical_date > DAY


def test_a_run_need_not_wait_for_its_run_after():
    assert dag_of(lambda: 1).test(run_after=datetime(2999, 1, 1, tzinfo=UTC)).state == "success"


def test_a_conf_that_the_params_refuse_raises_airflows_error():
    dag = dag_of(lambda: 1, params={"size": Param(1, type="integer")})

    with pytest.raises(ParamValidationError, match="Invalid input for param size"):
        dag.test(run_conf={"size": "large"})


def test_marked_tasks_succeed_without_running():
    with DAG("marked") as dag:
        wait = ExternalTaskSensor(task_id="wait_for_ever", external_dag_id="other")
        wait >> task(task_id="wait")(lambda: "ran")()

    run = dag.test(mark_success_pattern="wait_.*")

    assert (run.state, value(run, "wait")) == ("success", "ran")


def test_secrets_come_from_files_for_that_run_alone(tmp_path):
    (tmp_path / "v.json").write_text('{"word": "filed"}')
    (tmp_path / "c.yaml").write_text("db: {conn_type: generic, host: there}")
    dag = dag_of(lambda: [Variable.get("word"), Connection.get("db").host])

    run = dag.test(conn_file_path=str(tmp_path / "c.yaml"), variable_file_path=tmp_path / "v.json")

    assert value(run) == ["filed", "there"]
    assert dag.test().state == "failed"
    with pytest.raises(Exception, match=r"none\.json, which does not exist"):
        dag.test(variable_file_path="none.json")


def test_variables_go_into_a_run_and_come_out(airflow_variables):
    airflow_variables["count"] = 1

    dag_of(lambda: Variable.set("count", str(int(Variable.get("count")) + 1))).test()

    assert airflow_variables["count"] == "2"


def test_async_tasks_and_tests_have_their_own_loops():
    async def work():
        await asyncio.sleep(0)
        return "awaited"

    async def in_a_loop():
        return dag_of(lambda: "called").test()

    assert value(dag_of(work).test()) == "awaited"
    assert value(asyncio.run(in_a_loop())) == "called"


def test_a_triggered_dag_is_found_in_the_project_and_run_again():
    from dexaflow.runtime.inline.import_hooks import declared_dags

    declared_dags.pop("child", None)
    with DAG("parent") as dag:
        read = task(task_id="work")(lambda ti: ti.xcom_pull("work", dag_id="child", run_id="r"))
        (
            TriggerDagRunOperator(
                task_id="start",
                trigger_dag_id="{{ 'child' }}",
                trigger_run_id="r",
                conf={"word": "{{ params.word }}"},
                wait_for_completion=True,
            )
            >> read()
        )

    assert [value(dag.test(run_conf={"word": word})) for word in "ab"] == ["a", "b"]


def test_an_asset_that_another_dag_declares_is_known_with_its_events():
    dag_of(lambda: 1, "producer", outlets=[Asset("sales")])
    sales = Asset.ref(name="sales")
    consumer = dag_of(lambda inlet_events: len(inlet_events[sales]), inlets=[sales])
    assert value(consumer.test()) == 0

    dag_of(lambda: 1, "producer", outlets=[Asset("sales")]).test()

    assert value(consumer.test()) == 1


def test_a_sensor_sees_the_dag_that_was_tested_before_it():
    dag_of(lambda: 1, "first").test(logical_date=DAY)
    with DAG("second") as dag:
        ExternalTaskSensor(task_id="wait", external_dag_id="first", timeout=0)

    assert dag.test(logical_date=DAY).state == "success"


def test_no_run_is_left_from_another_test():
    with DAG("second") as dag:
        ExternalTaskSensor(task_id="wait", external_dag_id="first", timeout=0)

    assert dag.test(logical_date=DAY).state == "failed"


def test_a_custom_timetable_gives_the_interval():
    class Fortnight(Timetable):
        def infer_manual_data_interval(self, *, run_after):
            return DataInterval(run_after.subtract(days=14), run_after)

    with DAG("custom", schedule=Fortnight()) as dag:
        task(task_id="work")(lambda data_interval_start: data_interval_start.day)()

    assert value(dag.test(logical_date=DAY)) == 23


def test_a_run_that_waits_for_a_person_is_refused():
    with DAG("asks") as dag:
        ApprovalOperator(task_id="approve", subject="Go?")

    with pytest.raises(Exception, match="'approve' cannot go on"):
        dag.test()


def test_one_task_runs_on_given_values(run_task):
    dag = pipeline()

    assert run_task(dag, "scale", {"numbers": [5, 6]}, run_conf={"factor": 10}) == [50, 60]
    assert run_task(dag, "total", {"scale": [1, 2, 3, 4]}) == {"sum": 10}
    assert run_task(dag, "invert", {"total": {"sum": 4}}) == 0.25
    with pytest.raises(ZeroDivisionError):
        run_task(dag, "invert", {"total": {"sum": 0}})
    with pytest.raises(Exception, match='Did you mean "total"'):
        run_task(dag, "invert", {"totals": 1})


def test_airflows_home_is_the_repo():
    dag = dag_of(lambda: Path(os.environ["AIRFLOW_HOME"], "include/rates.py").read_text())

    assert value(dag.test()) == "RATE = 7\n"
