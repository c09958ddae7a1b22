"""Starting and stopping Lite, and what is done to its state, on an Astro repo."""

import json
import re
import signal
import socket
import zipfile

import pytest

from dexaflow.model.errors import UserError
from dexaflow.scheduler.local_state import WorkspaceState
from dexaflow.web.lite.maintenance import restore
from tests.support.lite import LOGIN, Lite, running_lite, write_files
from tests.support.waiting import eventually

REPO = {
    ".env": "GREETING=hello",
    "requirements.txt": "apache-airflow==2.10.5",
    "airflow_settings.yaml": """
        airflow:
          variables: [{variable_name: town, variable_value: Ghent}]
          pools: [{pool_name: narrow, pool_slot: 2}]
          connections: [{conn_id: shop, conn_type: http, conn_host: shop.example}]
    """,
    "include/words.py": "PLANET = 'world'",
    "include/note.txt": "a note",
    "dags/.airflowignore": "drafts/",
    "dags/drafts/dag_in_progress.py": "import airflow; raise SystemExit('not a Dag yet')",
    "dags/generated.py": """
        import os
        from airflow.sdk import DAG
        if os.access("../flag", os.F_OK):
            generated = DAG("generated")
    """,
    "dags/sales.py": """
        import os, time
        from pathlib import Path
        from airflow.sdk import DAG, Connection, Variable, task
        from include.words import PLANET

        with DAG("greet"):
            @task(pool="narrow")
            def say():
                ours = [name for name in os.environ if "DEXAFLOW_ADMIN" in name]
                note = Path("include/note.txt").read_text()
                host = Connection.get("shop").host
                town = Variable.get("town")
                return f"{os.environ['GREETING']} {PLANET}, {town}, {host}, {note}, {ours}"
            say()

        with DAG("wait"):
            @task
            def wait(params):
                Path(params["gate"] + ".reached").touch()
                while not Path(params["gate"]).exists():
                    time.sleep(0.02)
            wait() >> task(lambda: None, task_id="after")()
    """,
}


@pytest.fixture(scope="module")
def astro(tmp_path_factory):
    folder = tmp_path_factory.mktemp("astro")
    write_files(folder / "repo", REPO)
    environ = {
        "DEXAFLOW_ADMIN_PASSWORD": "",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "1",
    }
    with running_lite(folder / "repo", folder / "home", environ=environ) as lite:
        yield lite


def waiting_run(lite, gate):
    run = lite.trigger("wait", conf={"gate": str(gate)})
    eventually(gate.with_suffix(".reached").exists)
    return run


def states(lite, run):
    instances = lite.get(f"{run}/taskInstances")["task_instances"]
    return {each["task_id"]: (each["state"], each["try_number"]) for each in instances}


def test_an_astro_repo_runs_as_it_is(astro):
    run = astro.trigger("greet")

    assert astro.finish(run) == "success"
    said = astro.get(f"{run}/taskInstances/say/xcomEntries/return_value")["value"]
    assert said == "hello world, Ghent, shop.example, a note, []"
    assert not astro.import_errors()
    assert "requirements.txt:1: Dexaflow runs apache-airflow" in astro.output
    banner = (
        f"✓ Dexaflow Lite is ready\n    open:    {astro.url}\n"
        f"    login:   {LOGIN}\n    project: {astro.root}\n"
    )
    assert banner in astro.output


def test_a_single_run_loads_the_astro_settings_too(astro, tmp_path):
    result = Lite(astro.root, tmp_path).command("run", "dags/sales.py", "--dag", "greet")

    assert result.returncode == 0
    assert "Ghent, shop.example" in result.stdout


def test_what_cannot_be_watched_is_caught_at_the_interval(astro):
    (astro.root.parent / "flag").touch()

    eventually(lambda: "generated" in astro.dag_ids())


def test_a_second_lite_is_told_where_the_first_is(astro):
    second = astro.command("lite", "--port", "0")

    assert second.returncode == 1
    assert astro.url in second.stderr and f"kill {astro.process.pid}" in second.stderr


def test_a_port_in_use_is_refused_with_a_way_out(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = Lite(tmp_path, tmp_path / ".dexaflow").command("lite", "--port", port)

    assert refused.returncode == 1
    assert re.fullmatch(rf"Port {port} is in use\..*--port \d+\.\n", refused.stderr)


def test_resetting_the_password_ends_old_logins(astro):
    old = astro.password
    new = re.search(r"password: (\S+)", astro.command("lite", "reset-password").stdout)[1]

    assert astro.api.get("/api/v2/dags").status_code in (401, 403)
    assert astro.api.post("/auth/token", json={"username": LOGIN, "password": old}).is_client_error
    astro.log_in(new)
    assert "greet" in astro.dag_ids()


def test_ctrl_c_waits_for_running_tasks_and_a_restart_goes_on_from_there(astro, tmp_path):
    run = waiting_run(astro, tmp_path / "gate")

    astro.process.send_signal(signal.SIGINT)
    astro.wait_for_output("Waiting up to 10 s for 1 running task. Press Ctrl-C again")
    (tmp_path / "gate").touch()

    assert (astro.process.wait(60), astro.processes()) == (0, [])
    (astro.root / "dags/generated.py").rename(astro.root / "dags/renamed.py")
    astro.start()
    assert astro.finish(run) == "success"
    assert states(astro, run) == {"wait": ("success", 1), "after": ("success", 1)}
    assert "password" not in astro.output
    assert astro.get("dags/wait/dagVersions")["total_entries"] == 1
    assert not astro.import_errors()


def test_a_second_ctrl_c_ends_tasks_and_a_backup_brings_all_back(astro, tmp_path):
    kept = astro.trigger("greet")
    astro.finish(kept)
    log = eventually(lambda: astro.log(kept, "say"))
    astro.send("POST", "variables", {"key": "sealed", "value": "kept"})
    archive = tmp_path / "backup.zip"
    assert astro.command("lite", "backup", archive).returncode == 0
    assert "already running" in astro.command("lite", "restore", archive).stderr
    later = waiting_run(astro, tmp_path / "gate")

    astro.process.send_signal(signal.SIGINT)
    astro.wait_for_output("Waiting")
    astro.process.send_signal(signal.SIGINT)
    astro.wait_for_output("Stopping 1 still running")
    assert (astro.process.wait(60), astro.processes()) == (0, [])

    next(astro.home.glob("workspaces/*/secret.key")).write_text("another machine's key" * 2)
    assert "is kept in" in astro.command("lite", "restore", archive).stdout
    astro.environ["DEXAFLOW_LOG_FORMAT"] = "json"
    astro.start()
    assert astro.log(kept, "say").startswith(log)
    assert astro.get("variables/sealed")["value"] == "kept"
    assert astro.api.get(f"/api/v2/{later}").status_code == 404
    assert json.loads(astro.output.partition("\n")[0]).keys() >= {"timestamp", "level", "event"}
    assert archive.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("store", [None, b"not a database" * 100])
def test_what_is_no_backup_replaces_nothing(tmp_path, monkeypatch, store):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path / ".dexaflow"))
    state = WorkspaceState(tmp_path)
    state.open_store().close()
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("secret.key", "some other key" * 3)
        if store:
            archive.writestr("store.db", store)

    with pytest.raises(UserError, match=r"other\.zip is damaged, or is not a backup"):
        restore(tmp_path, tmp_path / "other.zip")
    assert WorkspaceState(tmp_path).secret_keys == state.secret_keys


def test_a_task_that_was_deferred_under_a_lost_key_fails_and_links_to_this_lite(tmp_path):
    dag = """
        from datetime import timedelta
        from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
        from airflow.sdk import DAG

        def tell(context): print(context["ti"].log_url)

        with DAG("waits"):
            hour = timedelta(hours=1)
            TimeDeltaSensor(task_id="wait", delta=hour, deferrable=True, on_failure_callback=tell)
        """
    write_files(tmp_path / "repo", {"dags/waits.py": dag})
    first_key = {"DEXAFLOW_SECRET_KEY": "a" * 32}
    with running_lite(tmp_path / "repo", tmp_path / "home", environ=first_key) as lite:
        run = lite.trigger("waits")
        eventually(lambda: lite.get(f"{run}/taskInstances/wait")["state"] == "deferred")
        lite.stop()
        lite.environ["DEXAFLOW_SECRET_KEY"] = "b" * 32

        assert "Trigger of waits.wait" in lite.command("db", "forget-secrets", "--yes").stderr
        lite.start()

        assert lite.finish(run) == "failed"
        assert f"{lite.url}/dags/waits/runs/" in lite.log(run, "wait")
