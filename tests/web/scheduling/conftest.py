import shutil
from pathlib import Path

import pytest

from tests.support.lite import running_lite
from tests.support.receiver import receiver
from tests.support.waiting import eventually


@pytest.fixture(scope="package")
def webhook():
    with receiver() as server:
        yield server


@pytest.fixture(scope="package")
def lite(tmp_path_factory, webhook):
    """A Lite on the Dags beside this file, which start by themselves."""
    root = tmp_path_factory.mktemp("scheduling") / "repo"
    shutil.copytree(Path(__file__).parent / "dags", root / "dags")
    (root / "dexaflow.yaml").write_text(
        "dag_id: fragile\nalerts:\n  on_failure:\n    - {type: webhook, conn: pager}\n"
    )
    environ = {
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "AIRFLOW_CONN_PAGER": f"http://127.0.0.1:{webhook.server_port}/page",
        "FLAG": str(root.with_name("flag")),
    }
    with running_lite(root, root.with_name("home"), environ=environ) as lite:
        eventually(lambda: {"report", "daily_clicks", "workdays"} <= lite.dag_ids())
        yield lite
