"""One real Lite, for all that an operator does to it."""

import pytest

from tests.support.lite import running_lite, write_files

FILES = {
    "dags/work.py": """
        from airflow.sdk import Variable, dag, task

        @dag(schedule=None, tags=["shop"], description="Counts orders.")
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
            task(lambda: Variable.get("api_token") == "hunter22", task_id="check")()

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
