"""Keep a small store of today's schema under tests/store/released/, for later versions to open.

uv run python -m scripts.keep_store
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from dexaflow.store import schema
from tests.conftest import SECRET_KEYS
from tests.support.lite import running_lite, write_files
from tests.support.waiting import eventually

RELEASED = Path(__file__).parent.parent / "tests" / "store" / "released"

DAGS = """
    from datetime import datetime, timedelta

    from airflow.providers.standard.operators.hitl import ApprovalOperator
    from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
    from airflow.sdk import DAG, Asset, Param, task

    totals = Asset("totals")

    with DAG("finished", params={"count": Param(2, type="integer")}, tags=["kept"]):

        @task
        def numbers(params):
            return list(range(params["count"]))

        @task(retries=1, retry_delay=timedelta(0))
        def double(number, ti):
            assert ti.try_number == 2
            return number * 2

        @task(outlets=[totals])
        def total(doubles):
            return sum(doubles)

        total(double.expand(number=numbers()))

    with DAG("waiting", schedule=[totals], is_paused_upon_creation=False):
        DateTimeSensorAsync(task_id="deferred", target_time="2999-01-01")
        ApprovalOperator(task_id="asks", subject="Publish?")

    DAG("daily", schedule="0 6 * * *", start_date=datetime(2026, 1, 1))
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch, "kept"), Path(scratch, "home")
        write_files(root, {"dags/kept.py": DAGS})
        with running_lite(root, home, environ={"DEXAFLOW_SECRET_KEY": SECRET_KEYS[0]}) as lite:
            lite.send("POST", "variables", {"key": "region", "value": "north"})
            connection = {"connection_id": "db", "conn_type": "postgres", "password": "secret"}
            lite.send("POST", "connections", connection)
            lite.send("POST", "pools", {"name": "small", "slots": 2})
            lite.finish(lite.trigger("finished", dag_run_id="first", conf={"count": 3}))

            def states() -> set[str]:
                found = lite.get("dags/waiting/dagRuns/~/taskInstances")["task_instances"]
                return {instance["state"] for instance in found}

            eventually(lambda: states() == {"deferred", "awaiting_input"})
            lite.stop()
        (file,) = home.glob("workspaces/*/store.db")
        with closing(sqlite3.connect(file)) as database:
            database.execute("UPDATE task_instance SET hostname = NULL, unixname = NULL")
            database.execute("UPDATE agent SET hostname = 'localhost'")
            RELEASED.mkdir(exist_ok=True)
            (RELEASED / f"{schema.CURRENT}.sql").write_text("\n".join(database.iterdump()) + "\n")


if __name__ == "__main__":
    main()
