"""A real Lite with a full disk, greedy tasks and hostile text."""

import resource
import sys
from urllib.parse import quote

import psutil
import pytest

from tests.support.lite import running_lite, write_files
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
