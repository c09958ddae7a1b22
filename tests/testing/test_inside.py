"""The tests in `inside/` are a user's: one plain pytest runs them all, in a plain Airflow repo."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.files import write_files

FILES = sorted(Path(__file__).with_name("inside").glob("*.py"))
NAMES = [name for file in FILES for name in re.findall(r"^def (test_\w+)", file.read_text(), re.M)]

REPO = {
    ".env": "AIRFLOW_VAR_COLOUR=red\n",
    "airflow_settings.yaml": """
        airflow:
          variables: [{variable_name: size, variable_value: large}]
        """,
    "dags/.airflowignore": "ignored.py\n",
    "dags/ignored.py": "from airflow.sdk import DAG\nraise ValueError\n",
    "dags/broken.py": "from airflow.sdk import DAG\nimport no_such_module\n",
    "dags/daily_etl.py": """
        from airflow.models import Variable
        from airflow.sdk import DAG, task
        from include.rates import RATE

        LIMIT = Variable.get("limit", default_var="3")

        def clean(name):
            return name.strip()

        with DAG("daily_etl", schedule="@daily") as dag:
            task(task_id="rate")(lambda: RATE)()
        """,
    "dags/team/child.py": """
        from airflow.sdk import DAG, task

        with DAG("child"):
            task(task_id="work")(lambda dag_run: dag_run.conf["word"])()
        """,
    "include/rates.py": "RATE = 7\n",
    "plugins/shout.py": """
        from airflow.plugins_manager import AirflowPlugin

        def loudly(text):
            return text.upper()

        class Shout(AirflowPlugin):
            name, macros = "shout", [loudly]
        """,
}


@pytest.fixture(scope="module")
def cases(user, tmp_path_factory):
    repo = write_files(tmp_path_factory.mktemp("repo"), REPO)
    (repo / "tests").mkdir()
    for file in FILES:
        shutil.copy(file, repo / "tests" / f"test_{file.name}")
    output = user.pytest("--junitxml=report.xml", "--timeout=60", cwd=repo, status=None)
    found = {case.get("name"): case for case in ElementTree.parse(repo / "report.xml").iter()}
    assert found.keys() >= set(NAMES), output
    return found


@pytest.mark.parametrize("name", NAMES)
def test_under_plain_pytest(cases, name):
    problems = [f"{each.get('message')}\n{each.text}" for each in cases[name]]
    assert not problems, problems[0]


def test_nothing_is_written_to_the_home_folder(cases, user):
    assert list(user.home.iterdir()) == []
