from tests.operating.conftest import FILES
from tests.support.lite import running_lite, write_files
from tests.support.waiting import eventually


def test_lite_keeps_to_its_retention_and_is_cleaned_while_stopped(tmp_path):
    root, home = tmp_path / "shop", tmp_path / "home"
    write_files(root, {"dags/work.py": FILES["dags/work.py"]})
    with running_lite(root, home, environ={"DEXAFLOW_RETENTION_DAYS": "30"}) as lite:
        lite.finish(lite.trigger("orders"))
        old = {"dag_id": "orders", "dag_run_id": "old", "state": "success", "run_type": "manual"}
        lite.send("POST", "admin/import/run", old | {"run_after": "2020-01-01T00:00:00Z"})
        lite.stop()
        lite.start()
        eventually(lambda: lite.get("dags/orders/dagRuns")["total_entries"] == 1)
        lite.stop()

        assert list(home.rglob("logs/**/*.ndjson"))
        cleaned = lite.command("db", "clean", "--before", "2999-01-01")
        assert "runs: 1, tries: 3" in cleaned.stdout, cleaned.stderr
        assert not list(home.rglob("logs/**/*.ndjson"))
