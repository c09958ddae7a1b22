import json
import subprocess
import sys

import pytest

from tests.support.waiting import eventually


def test_a_failed_run_is_followed_explained_and_mended(cli):
    broken = ("--conf", '{"broken": true}', "--run-id", "bad")
    followed = cli("runs", "trigger", "orders", *broken, "--follow", code=2)
    assert followed.stdout == "bad\n"
    assert "ValueError: the till is empty" in followed.stderr

    why = cli("runs", "why", "bad").stdout
    assert "extract failed first, on try 1" in why
    assert "ValueError: the till is empty" in why
    assert (
        "extract | reading [bold]orders" in cli("runs", "logs", "orders", "bad", "extract").stdout
    )
    eventually(lambda: "callback) | calling the shop" in cli("runs", "logs", "bad").stdout)
    assert "bad" in [run["dag_run_id"] for run in cli.json("runs", "list", "--state", "failed")]

    planned = cli.json("tasks", "clear", "orders", "extract", "--downstream", "--dry-run")
    assert {each["task_id"] for each in planned} == {"extract", "count"}
    cli("runs", "clear", "bad", "--follow", code=2)
    assert "reading" in cli("runs", "logs", "bad", "extract", "--try", "1").stdout
    cli("tasks", "mark", "orders", "extract", "skipped", "--run", "bad", "--downstream")
    instances = cli.json("runs", "status", "bad")["task_instances"]
    assert {(it["task_id"], it["try_number"], it["state"]) for it in instances} >= {
        ("extract", 2, "skipped")
    }


def test_following_a_run_that_succeeds_gives_its_record(cli):
    run = cli.json("runs", "trigger", "orders", "--follow")
    assert run["state"] == "success"
    assert "count[1]  success" in cli("runs", "status", "orders").stdout
    lines = cli("runs", "logs", "orders", "extract", "--follow", "-o", "json").stdout.splitlines()
    assert "reading [bold]orders" in [json.loads(line)["event"] for line in lines]
    assert "already ended" in cli("runs", "cancel", run["dag_run_id"], code=1).stderr


def test_a_run_that_waits_says_for_what(cli, lite):
    assert cli.json("pools", "set", "gate", "1")["open_slots"] == 1
    cli("runs", "trigger", "pooled", "--run-id", "held", "--follow", "--timeout", "0", code=3)
    eventually(lambda: lite.get("pools/gate")["scheduled_slots"])
    cli("dags", "pause", "pooled")
    why = cli("runs", "why", "held", "narrow").stdout
    assert "narrow: Pool 'gate' is too small" in why
    assert "narrow: Dag 'pooled' is paused" in why
    cli("dags", "unpause", "pooled")
    cli("runs", "cancel", "held")
    cli("runs", "status", "held", "--follow", code=2)
    cli("pools", "delete", "gate")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["runs", "status", "nothing"], "There is no Dag or run 'nothing'"),
        (["runs", "trigger", "orders", "--conf", "[1]"], "--conf must be a JSON object"),
        (["dags", "pause", "orders", "nothing"], "nothing was not found"),
        (["variables", "get", "nothing"], "`nothing` was not found"),
        (["connections", "set", "a b", "http://x"], "letters, digits"),
        (["db", "clean", "--before", "01/02/2024"], "not an ISO 8601 date"),
    ],
)
def test_bad_input_is_named(cli, lite, words, message):
    assert message in cli(*words, code=1).stderr
    assert not lite.get("dags/orders")["is_paused"]


def test_dags_are_listed_and_shown(cli):
    assert [dag["dag_id"] for dag in cli.json("dags", "list", "--tag", "shop")] == ["orders"]
    shown = cli("dags", "show", "orders").stdout
    assert "Counts orders." in shown
    assert shown.splitlines()[-1].split() == ["extract", "@task", "count"]


@pytest.fixture(params=["running", "stopped"])
def anywhere(request, cli, tmp_path, monkeypatch):
    if request.param == "stopped":
        (tmp_path / "dags").mkdir()
        monkeypatch.chdir(tmp_path)
    return cli


def test_secrets_are_masked_until_they_are_asked_for(anywhere, tmp_path):
    cli = anywhere
    extra = '{"sslmode": "require", "api_key": "k3y"}'
    cli("connections", "set", "db", "postgres://etl:s%2Fcret@db/sales", "--extra", extra)
    cli("connections", "set", "db", "--port", "6432")
    shown = cli("connections", "get", "db").stdout
    assert "6432" in shown
    assert "s/cret" not in shown
    assert "k3y" not in shown

    file = tmp_path / "connections.yaml"
    file.touch()
    file.chmod(0o644)
    cli("connections", "export", file)
    assert file.stat().st_mode & 0o077 == 0
    assert "db" in cli.json("connections", "import", file)["skipped"]
    cli("connections", "delete", "db")
    assert cli.json("connections", "import", file)["imported"] == ["db"]
    found = cli.json("connections", "get", "db", "--reveal")
    assert (found["password"], found["port"], found["extra"]) == ("s/cret", 6432, extra)

    cli("variables", "set", "db_password", "-1", "--description", "kept")
    cli("variables", "set", "db_password", "***")
    assert cli("variables", "get", "db_password").stdout == "***\n"
    found = cli.json("variables", "get", "db_password", "--reveal")
    assert found == {"key": "db_password", "value": "-1", "description": "kept"}


def test_the_key_is_rotated(cli, tmp_path, monkeypatch):
    (tmp_path / "dags").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEXAFLOW_SECRET_KEY", "a" * 32)
    cli("variables", "set", "region", "north")
    monkeypatch.setenv("DEXAFLOW_SECRET_KEY", "b" * 32)
    assert "encrypted with another key" in cli("doctor", code=1).stdout

    monkeypatch.setenv("DEXAFLOW_OLD_SECRET_KEY", "a" * 32)
    assert cli.json("db", "rotate-key") == {"secrets": 1}
    monkeypatch.delenv("DEXAFLOW_OLD_SECRET_KEY")
    assert cli("variables", "get", "region").stdout == "north\n"


def test_nothing_starts_on_secrets_whose_key_is_lost_until_they_are_forgotten(
    cli, tmp_path, monkeypatch
):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/a.py").write_text("from airflow.sdk import DAG\ndag = DAG('a')")
    monkeypatch.chdir(tmp_path)
    cli("variables", "set", "kept", "under the workspace's own key")
    monkeypatch.setenv("DEXAFLOW_SECRET_KEY", "a" * 32)
    cli("variables", "set", "region", "north")
    cli("connections", "set", "db", "postgres://me:secret@db/sales")
    monkeypatch.setenv("DEXAFLOW_SECRET_KEY", "b" * 32)

    for command in (["lite", "--port", "0"], ["run", "."]):
        done = subprocess.run(
            [sys.executable, "-m", "dexaflow", *command], capture_output=True, text=True, timeout=60
        )
        assert (done.returncode, "db forget-secrets" in done.stderr) == (1, True), done.stderr

    assert "Add --yes" in cli("db", "forget-secrets", code=1).stderr
    removed = cli.json("db", "forget-secrets", "--yes")
    assert removed == {"removed": ["Variable region", "Connection db"]}
    assert [each["key"] for each in cli.json("variables", "list")] == ["kept"]


def test_no_secret_is_forgotten_while_lite_runs(cli):
    assert "Lite is already running" in cli("db", "forget-secrets", "--yes", code=1).stderr


def test_the_doctor_finds_a_running_lite(cli):
    findings = cli.json("doctor")
    assert any("knows you as admin" in finding["message"] for finding in findings)


def test_metrics_count_what_has_ended(cli, lite):
    from prometheus_client.parser import text_string_to_metric_families

    def value(name, **labels):
        families = text_string_to_metric_families(lite.api.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(it.value for it in samples if it.name == name and it.labels == labels)

    ended = {"dag_id": "orders", "state": "success"}
    tries, runs = (value(f"dexaflow_{kind}_ended_total", **ended) for kind in ("tries", "runs"))
    run = lite.trigger("orders")
    lite.finish(run)
    lite.send("PATCH", run, {"note": "saved again"})
    assert value("dexaflow_tries_ended_total", **ended) == tries + 3
    assert value("dexaflow_runs_ended_total", **ended) == runs + 1
    assert value("dexaflow_task_wait_seconds_count") >= 3
    assert value("dexaflow_pool_size", pool="default_pool") == 128
    assert value("dexaflow_agents") == 1
    assert lite.api.get("/metrics", headers={"Authorization": "None"}).status_code == 401


def test_commands_start_on_light_imports():
    code = (
        "import sys\n"
        "for name in ('runs', 'dags', 'variables', 'connections', 'db', 'doctor', 'import_'):\n"
        "    __import__(f'dexaflow.cli.{name}')\n"
        "from dexaflow.cli import main\n"
        "sys.argv = ['dexaflow', 'target', 'list']\n"
        "try: main()\n"
        "finally: print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "dexaflow.cli.runs" in loaded
    assert not {"pydantic", "sqlalchemy", "rich", "httpx2", "asyncio"} & set(loaded.split())
