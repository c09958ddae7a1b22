import logging
from pathlib import Path

import pytest
from airflow.dag_processing import dagbag
from airflow.hooks.base import BaseHook
from airflow.models import Connection as ModelConnection
from airflow.models import DagBag
from airflow.models import Variable as ModelVariable
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import Connection, Variable
from daily_etl import LIMIT, clean

DAGS = Path("dags").absolute()


def test_a_dag_file_is_imported_by_its_name_and_reads_variables_at_its_top():
    assert (clean(" Ada "), LIMIT) == ("Ada", "3")


def test_the_bag_finds_the_projects_dags_and_logs_what_fails(caplog):
    bag = DagBag(include_examples=False)

    assert (sorted(bag.dag_ids), bag.size()) == (["child", "daily_etl"], 2)
    assert bag.get_dag("daily_etl") is bag.dags["daily_etl"]
    assert bag.get_dag("other") is None
    assert list(bag.import_errors) == [str(DAGS / "broken.py")]
    assert "No module named 'no_such_module'" in bag.import_errors[str(DAGS / "broken.py")]
    assert [record.levelno for record in caplog.records] == [logging.ERROR]


def test_the_bag_takes_a_folder_or_a_file():
    assert dagbag.DagBag is DagBag
    assert DagBag("dags/team").dag_ids == ["child"]
    assert DagBag(dag_folder=DAGS / "daily_etl.py").dag_ids == ["daily_etl"]
    assert DagBag("include").dag_ids == DagBag("missing").dag_ids == []


def test_the_bag_refuses_cycles_and_a_second_dag_of_one_id(tmp_path):
    start = "from airflow.sdk import DAG, BaseOperator\n"
    for name in ("one.py", "two.py"):
        (tmp_path / name).write_text(start + "dag = DAG('twin')")
    (tmp_path / "ring.py").write_text(
        start + "with DAG('ring'):\n a = BaseOperator(task_id='a')\n"
        " a >> BaseOperator(task_id='b') >> a"
    )

    bag = DagBag(tmp_path)

    assert bag.dag_ids == ["twin"]
    assert "Cycle detected" in bag.import_errors[str(tmp_path / "ring.py")]
    assert "is also found in" in bag.import_errors[str(tmp_path / "two.py")]


def test_a_dag_from_the_bag_runs_with_the_repos_import_path(dag_bag):
    assert dag_bag.get_dag("daily_etl").test().get_task_instance("rate").xcom_pull() == 7


def test_variables_need_no_database():
    Variable.set("limits", {"rows": 3}, serialize_json=True)
    ModelVariable.set("region", "north")

    assert ModelVariable.get("limits", deserialize_json=True) == {"rows": 3}
    assert Variable.get("region") == "north"
    assert (Variable.get("colour"), Variable.get("size")) == ("red", "large")
    Variable.delete("limits")
    assert Variable.get("limits", default=None) is None


def test_a_variable_ends_with_the_test_that_set_it():
    assert Variable.get("region", default="unset") == "unset"


def test_the_fixtures_reach_hooks_and_win_over_the_environment(
    airflow_variables, airflow_connections
):
    airflow_variables.update(colour="blue", limits={"rows": 1})
    airflow_connections["shop"] = "postgres://ada:secret@localhost:5433/sales"
    airflow_connections["api"] = {"conn_type": "http", "host": "here", "extra": {"page": 5}}
    airflow_connections["mail"] = Connection(conn_id="mail", conn_type="smtp", port=25)

    assert Variable.get("colour") == "blue"
    assert Variable.get("limits", deserialize_json=True) == {"rows": 1}
    shop = BaseHook.get_connection("shop")
    assert (shop.login, shop.password, shop.port, shop.schema) == ("ada", "secret", 5433, "sales")
    assert Connection.get("api").extra_dejson == {"page": 5}
    assert ModelConnection.get_connection_from_secrets("mail").port == 25
    with pytest.raises(Exception, match="`other` isn't defined"):
        Connection.get("other")
    with pytest.raises(Exception, match="unknown field 'hots'"):
        airflow_connections["typo"] = {"hots": "here"}


def test_an_operator_executes_by_itself():
    assert BashOperator(task_id="say", bash_command="echo hello").execute({}) == "hello"
