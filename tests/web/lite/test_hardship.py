"""A real Lite with a full disk, greedy tasks and hostile text."""

import json
import re
import resource
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest

from tests.support.lite import DEXAFLOW, running_lite, write_files
from tests.support.waiting import eventually

HOSTILE = (
    "'\"; DROP TABLE run; -- ../../x/%2e?#\\ <script>[bold]{{ 7*7 }} \x1b[2J\r\x07 語 \u202e 🙂"
)
DAGS = """
    import logging, os, resource, sys, time
    from pathlib import Path

    from airflow.sdk import DAG, Variable, task

    GATE = Path(os.environ["DEXAFLOW_HOME"], "gate")

    with DAG("gated"):
        @task
        def wait():
            while not GATE.exists():
                time.sleep(0.05)
            return "through"
        wait()

    with DAG("greedy"):
        @task
        def hoard():
            size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + (200 << 20),) * 2)
            kept = []
            while True:
                kept.append(bytearray(16 << 20))
        @task
        def chatter():
            for number in range(200_000):
                print(number)
        hoard(), chatter()

    with DAG("endless_output"):
        @task
        def pour():
            for _ in range(2048):
                os.write(1, (b"x" * 32767 + b"\\n") * 32)
        pour()

    def complain(context):
        print("printed by the callback")
        logging.getLogger("own").warning("logged by the callback")

    with DAG("failing", on_failure_callback=complain):
        task(lambda: 1 / 0, task_id="divide", retries=0)()

    with DAG("stubborn"):
        task(lambda: 1, task_id="again", retries=sys.maxsize)()

    with DAG("日本語.dag"):
        @task(task_id="задача", map_index_template="{{ dag_run.conf.text }}")
        def echo(_, ti, dag_run):
            text = dag_run.conf["text"]
            print(text)
            ti.xcom_push(text, dag_run.conf)
            Variable.set(text, text)
            return [ti.run_id, Variable.get(text), ti.xcom_pull(key=text, map_indexes=0)]
        echo.expand(_=[0])
"""
ENDLESS_BACKOFF = """
    from airflow.sdk import DAG, task

    with DAG("endless"):
        task(lambda: 1, task_id="t", retry_exponential_backoff=float("inf"))()
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")


@pytest.fixture(scope="module")
def lite(tmp_path_factory):
    root = tmp_path_factory.mktemp("hardship") / "repo"
    write_files(root, {"dags/hard.py": DAGS, "dags/endless.py": ENDLESS_BACKOFF})
    environ = {"AIRFLOW__SCHEDULER__ALLOWED_RUN_ID_PATTERN": ".*"}
    with running_lite(root, root.with_name("home"), environ=environ) as lite:
        eventually(lambda: "greedy" in lite.dag_ids() or "hard.py" in str(lite.import_errors()))
        yield lite


def state_of(lite, run, task_id):
    return lite.get(f"{run}/taskInstances/{task_id}")["state"]


def test_a_full_disk_is_named_and_a_result_waits_until_there_is_room(lite):
    run = lite.trigger("gated")
    eventually(lambda: state_of(lite, run, "wait") == "running")
    server = psutil.Process(lite.process.pid)
    usual = server.rlimit(resource.RLIMIT_FSIZE)

    # Its files are already larger than this, so none can grow.
    server.rlimit(resource.RLIMIT_FSIZE, (32 * 1024, usual[1]))
    try:
        (lite.home / "gate").touch()
        lite.wait_for_output(r"The database \S+ failed")
        refused = lite.api.post("/api/v2/dags/gated/dagRuns", json={"logical_date": None})
        assert refused.status_code == 503
        assert "disk" in refused.json()["detail"]
        assert state_of(lite, run, "wait") == "running"
    finally:
        server.rlimit(resource.RLIMIT_FSIZE, usual)

    assert lite.finish(run) == "success"
    assert lite.get(f"{run}/taskInstances/wait")["try_number"] == 1
    assert lite.get(f"{run}/taskInstances/wait/xcomEntries/return_value")["value"] == "through"
    assert lite.get("dags/gated/dagRuns")["total_entries"] == 1


def test_a_task_out_of_memory_fails_alone_and_every_line_of_a_flood_arrives_in_order(lite):
    run = lite.trigger("greedy")

    assert lite.finish(run) == "failed"
    assert state_of(lite, run, "chatter") == "success"
    assert "MemoryError" in lite.api.get(f"/api/v2/{run}/taskInstances/hoard/logs/1").text
    printed = [line for line in lite.log(run, "chatter").splitlines() if line.isdigit()]
    assert printed == list(map(str, range(200_000)))


@pytest.mark.slow
def test_gigabytes_of_output_end_at_the_limit_and_fill_no_memory(lite):
    run = lite.trigger("endless_output")

    eventually(lambda: lite.get(run)["state"] == "success", timeout=280)
    assert "reached its limit of 1,073,741,824 bytes" in lite.log(run, "pour")
    for process in lite.processes():
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        assert int(peak[1]) < 500 * 1024
    largest = max(lite.home.rglob("*.ndjson"), key=lambda file: file.stat().st_size)
    assert largest.stat().st_size < 1025 << 20
    largest.unlink()


@pytest.mark.parametrize("command", [("lite", "--port", "0"), ("run", "dags/hard.py")])
def test_a_start_on_a_full_disk_says_so(lite, tmp_path, command):
    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    ended = subprocess.run(
        [*DEXAFLOW, *command],
        cwd=lite.root,
        env=lite.environ | {"DEXAFLOW_HOME": str(tmp_path)},
        preexec_fn=leave_no_room,
        capture_output=True,
        text=True,
    )

    assert ended.returncode == 1
    assert "could not be written" in ended.stderr
    assert "Traceback" not in ended.stderr


RUNS = "dags/gated/dagRuns"


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        (RUNS, {"logical_date": None, "note": "n" * 1001}, "1000"),
        (RUNS, {"logical_date": None, "dag_run_id": "r" * 251}, "250"),
        (RUNS, {"logical_date": None, "conf": {"k": json.loads("[" * 101 + "]" * 101)}}, "100"),
        (RUNS, {"logical_date": None, "conf": {"k": "x" * (16 << 20)}}, "16"),
        ("variables", {"key": "k" * 251, "value": "v"}, "250"),
        ("connections", {"connection_id": "c" * 201, "conn_type": "http"}, "200"),
        ("pools", {"name": "p" * 257, "slots": 1}, "256"),
        (f"{RUNS}?run_id_pattern={'r' * 1001}", None, "1,?000"),
        (f"{RUNS}?{'state=queued&' * 501}", None, "500"),
    ],
    ids=["note", "run", "nesting", "body", "variable", "connection", "pool", "filter", "values"],
)
def test_a_request_past_a_limit_is_told_the_limit(lite, path, body, limit):
    refusal = lite.api.request("POST" if body else "GET", f"/api/v2/{path}", json=body)

    assert refusal.is_client_error
    assert re.search(rf"\b{limit}\b", refusal.text), refusal.text[:300]


def test_what_a_dags_callback_prints_and_logs_is_reached_from_its_run(lite):
    run = lite.trigger("failing")
    assert lite.finish(run) == "failed"

    def log():
        found = lite.get(f"{run}/callbacks")["callbacks"]
        return (
            found
            and found[0]["state"] == "success"
            and lite.get(f"{run}/callbacks/{found[0]['id']}/logs")
        )

    text = str(eventually(log))
    assert "printed by the callback" in text
    assert "logged by the callback" in text


def test_numbers_that_no_column_holds_stall_nothing(lite):
    run = lite.trigger("stubborn")
    for _ in range(2):
        assert lite.finish(run) == "success"
        lite.send("POST", f"{run}/clear", {"dry_run": False})

    assert lite.finish(run) == "success"
    (message,) = eventually(lite.import_errors).values()
    assert "retry_exponential_backoff" in message


def test_hostile_text_stays_text(lite):
    dag_id, run_id = quote("日本語.dag"), HOSTILE.replace("../../x/", "")
    run = lite.trigger(dag_id, dag_run_id=run_id, conf={"text": HOSTILE}, note=HOSTILE)

    assert lite.finish(run) == "success"
    stored, task = lite.get(run), f"{run}/taskInstances/{quote('задача')}"
    assert (stored["dag_run_id"], stored["note"]) == (run_id, HOSTILE)
    assert lite.get(f"{task}/0")["rendered_map_index"] == HOSTILE
    returned = lite.get(f"{task}/xcomEntries/return_value", map_index=0)["value"]
    assert returned == [run_id, HOSTILE, {"text": HOSTILE}]
    key = quote(HOSTILE, safe="")
    assert lite.get(f"{task}/xcomEntries/{key}", map_index=0)["value"] == {"text": HOSTILE}
    assert lite.get(f"variables/{key}")["value"] == HOSTILE
    lines = lite.get(f"{task}/logs/1", map_index=0)["content"]
    assert HOSTILE in [line["event"] for line in lines]
    listed = lite.command("runs", "list", "日本語.dag")
    assert "[bold]{{ 7*7 }} \\x1b[2J" in listed.stdout, listed.stderr
    assert "\x1b" not in listed.stdout + lite.output
