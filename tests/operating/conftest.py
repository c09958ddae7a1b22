"""One real Lite, for all that an operator does to it."""

import json
import sys
from types import SimpleNamespace

import pytest

from dexaflow.cli import main
from tests.support.lite import running_lite, write_files

FILES = {
    "dags/work.py": """
        from airflow.sdk import Variable, dag, task

        @dag(schedule=None, tags=["shop"], description="Counts orders.",
             on_failure_callback=lambda context: print("calling the shop"))
        def orders():
            @task
            def extract(dag_run=None):
                print("reading [bold]orders")
                if dag_run.conf.get("broken"):
                    raise ValueError("the till is empty")
                return [1, 2]

            @task
            def count(item):
                return item * 10

            count.expand(item=extract())

        @dag(schedule=None)
        def pooled():
            task(lambda: None, task_id="narrow", pool="gate", pool_slots=2)()

        @dag(schedule=None)
        def reader():
            task(lambda: Variable.get("api_token") == "22retnuh"[::-1], task_id="check")()

        orders(), pooled(), reader()
    """,
    "dags/daily.py": """
        from datetime import datetime
        from airflow.sdk import dag, task

        @dag(schedule="@daily", catchup=True, start_date=datetime(2024, 1, 1),
             end_date=datetime(2024, 1, 4))
        def daily():
            @task
            def source():
                return ["a", "b"]

            @task
            def each(letter):
                return letter.upper()

            each.expand(letter=source())

        daily()
    """,
    "plugins/shop.py": """
        from airflow.plugins_manager import AirflowPlugin

        def vat(price):
            return price * 1.2

        class Shop(AirflowPlugin):
            name = "shop"
            macros = [vat]
            external_views = [{"name": "Wiki", "href": "https://wiki.example"}, {"name": "Half"}]
    """,
    "plugins/broken.py": "raise RuntimeError('no licence')",
}


@pytest.fixture(scope="package")
def lite(tmp_path_factory):
    root = tmp_path_factory.mktemp("operating") / "shop"
    write_files(root, FILES)
    environ = {"AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600"}
    with running_lite(root, root.with_name("home"), environ=environ) as lite:
        yield lite


class Commands:
    """Runs `dexaflow` in this process, which saves starting one for each command."""

    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def __call__(self, *words, code=0):
        self._monkeypatch.setattr(sys, "argv", ["dexaflow", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        stdout, stderr = self._capsys.readouterr()
        assert (ended.value.code or 0) == code, stdout + stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr)

    def json(self, *words, code=0):
        return json.loads(self(*words, "--output", "json", code=code).stdout)


@pytest.fixture
def cli(lite, capsys, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(lite.home))
    monkeypatch.chdir(lite.root)
    return Commands(capsys, monkeypatch)
