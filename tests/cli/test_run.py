"""`dexaflow run`, as a user calls it."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from dexaflow.model.data import Variable
from dexaflow.scheduler.local_state import WorkspaceState
from dexaflow.workspace.home import new_run_record

HEADER = "import os\nfrom airflow.sdk import DAG, Param, Variable, task\n"
GREETING = """
    with DAG("greeting", params={"count": Param(2, type="integer", minimum=1)}):
        @task
        def numbers(params, ds):
            print(f"on {ds} [red]plain[/red] \\x1b]0;title\\x07")
            return list(range(params["count"]))

        @task
        def share(number):
            print(Variable.get("name", default="nobody"), "gets", 6 // (2 - number))

        share.expand(number=numbers())
"""


@pytest.fixture
def dag_file(tmp_path, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path / "home"))

    def write(source):
        file = tmp_path / "project" / "dag.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(HEADER + textwrap.dedent(source))
        return file

    return write


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "dexaflow", "run", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    stdout, stderr = process.communicate()
    return process.returncode, stdout, stderr


def test_two_commands_at_once_one_that_succeeds_and_one_that_fails(dag_file):
    file = dag_file(GREETING)
    with WorkspaceState(file.parent).open_store().transaction() as tx:
        tx.save(Variable(key="name", value="Ada"))

    good = start(file.parent, "--logical-date", "2026-03-01")
    bad = start(file, "--conf", '{"count": 3}', "--output", "json")

    code, stdout, _ = finish(good)
    assert code == 0
    assert r"numbers | on 2026-03-01 [red]plain[/red] \x1b]0;title\x07" in stdout
    assert "share[1] | Ada gets 6" in stdout
    assert [line.split()[:2] for line in stdout.splitlines()[-5:-2]] == [
        ["numbers", "success"],
        ["share[0]", "success"],
        ["share[1]", "success"],
    ]
    code, stdout, stderr = finish(bad)
    summary = json.loads(stdout)
    assert (code, list(summary)) == (2, ["dag_id", "run_id", "state", "tasks"])
    assert summary["state"] == "failed"
    assert [(each["map_index"], each["state"]) for each in summary["tasks"][2:]] == [
        (1, "success"),
        (2, "failed"),
    ]
    assert "ZeroDivisionError" in stderr


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (GREETING, ["--conf", "{count: 1}"], "--conf is not JSON"),
        (GREETING, ["--conf", "[1]"], "--conf must be a JSON object"),
        (GREETING, ["--logical-date", "01/02/2026"], "'01/02/2026' is not an ISO 8601 date"),
        (GREETING, ["--conf", '{"count": 0}'], "0 is less than the minimum of 1"),
        ("import nowhere", [], "line 3, in <module>\n    import nowhere\nModuleNotFoundError"),
        ("a = DAG('a')\nb = DAG('b')", [], "There are 2 Dags: a, b. Choose one with --dag."),
    ],
)
def test_bad_input_gets_one_message(dag_file, source, arguments, message):
    code, stdout, stderr = finish(start(dag_file(source), *arguments))

    assert (code, stdout) == (1, "")
    assert message in stderr
    assert "site-packages" not in stderr
    assert "src/dexaflow" not in stderr


def test_ctrl_c_ends_the_tasks_and_their_children(dag_file):
    file = dag_file("""
        import signal, subprocess
        with DAG("stubborn"):
            @task
            def wait():
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                child = subprocess.Popen(["sleep", "600"], start_new_session=True)
                print("child", child.pid)
                child.wait()
            wait()
    """)
    process = start(file)
    line = next(line for line in process.stdout if "child" in line)
    family = psutil.Process(process.pid).children(recursive=True)
    assert int(line.split()[-1]) in {member.pid for member in family}

    os.killpg(process.pid, signal.SIGINT)

    assert finish(process)[0] == 130
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [member for member in alive if member.status() != psutil.STATUS_ZOMBIE] == []


def test_the_latest_hundred_records_are_kept_and_any_in_use(dag_file):
    with new_run_record() as long_running:
        made = []
        for _ in range(105):
            with new_run_record() as folder:
                made.append(folder)

        assert sorted(long_running.parent.iterdir()) == [long_running, *made[-100:]]


def test_a_function_that_is_mapped_gets_another_tasks_list_as_a_list(dag_file):
    source = """
from airflow.sdk import get_current_context, task

with DAG("maps"):
    files = task(task_id="files")(lambda: ["a"])()
    columns = task(task_id="columns")(lambda: ["id"])()
    jobs = files.map(lambda file: f"{file}: {columns.resolve(get_current_context())}")
    columns >> task(task_id="load")(lambda job: print("job", job)).expand(job=jobs)
"""
    code, stdout, _ = finish(start(dag_file(source)))

    assert (code, "job a: ['id']" in stdout) == (0, True), stdout


@pytest.mark.parametrize(
    ("name", "message"), [("sales", "If that is a Dag's id"), ("notes.txt", "is not a Dag file")]
)
def test_what_is_no_dag_file_is_refused(tmp_path, monkeypatch, name, message):
    (tmp_path / "notes.txt").touch()
    monkeypatch.chdir(tmp_path)

    code, _, stderr = finish(start(name))

    assert (code, message in stderr) == (1, True), stderr


def test_an_operators_run_has_the_interval_of_its_run_after_and_is_not_before_the_start(dag_file):
    source = """
import pendulum
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import task
from airflow.timetables.interval import CronDataIntervalTimetable

daily, start = CronDataIntervalTimetable("@daily", "UTC"), pendulum.datetime(2025, 1, 1)
with DAG("child", schedule=daily, default_args={"start_date": start}):
    task(task_id="say")(lambda data_interval_start: print(f"from {data_interval_start:%F}"))()
with DAG("parent"):
    for name, date in (("usual", "2025-03-10T00:00Z"), ("early", "2024-03-10T00:00Z")):
        TriggerDagRunOperator(
            task_id=name, trigger_dag_id="child", logical_date=date, run_after="2025-06-02T00:00Z"
        )
"""
    _, stdout, stderr = finish(start(dag_file(source), "--dag", "parent", "--output", "json"))

    states = {each["task_id"]: each["state"] for each in json.loads(stdout)["tasks"]}
    assert states == {"usual": "success", "early": "failed"}
    assert "from 2025-06-01" in stderr
    assert "before the start_date" in stderr
