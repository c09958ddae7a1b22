"""`dexaflow test`, and the plugin in a workspace of several projects."""

from xml.etree import ElementTree

import pytest

from tests.support.files import write_files

DAG = """
    from airflow.sdk import DAG, task

    NAME = "{name}"

    with DAG(NAME) as dag:

        @task
        def work():
            import os, words

            return [words.WORD, os.environ["OWN"]]

        work()
    """
TEST = """
    from dag import NAME, dag

    def result():
        return dag.test().get_task_instance("work").xcom_pull()

    def test_name():
        assert NAME == "{name}"

    def test_run(dag_bag):
        assert dag_bag.dag_ids == ["{name}"]
        assert result() == ["{name}", "{name}"]
    """


@pytest.fixture
def workspace(user, tmp_path):
    user.dexaflow("workspace", "init", ".", cwd=tmp_path)
    for name, test in (("north", "dags/north/test_it.py"), ("south", "tests/test_south.py")):
        files = {"dag.py": DAG, "words.py": 'WORD = "{name}"', ".env": "OWN={name}"}
        write_files(tmp_path / "dags" / name, {f: t.format(name=name) for f, t in files.items()})
        write_files(tmp_path, {test: TEST.format(name=name)})
    return tmp_path


def outcomes(report):
    return {
        (suite.get("name"), case.get("name")): [each.tag for each in case]
        for suite in ElementTree.parse(report).getroot()
        for case in suite
    }


def test_plain_pytest_keeps_namesakes_apart(user, workspace):
    assert "6 passed" in user.pytest(cwd=workspace)


def test_one_project_is_tested_at_one_level_with_arguments_for_pytest(user, workspace):
    arguments = ("dags/south", "--level", "integration", "--junit-xml", "out/r.xml", "--", "-v")

    output = user.dexaflow("test", *arguments, cwd=workspace)

    assert "test_run PASSED" in output
    assert outcomes(workspace / "out/r.xml") == {("south", "test_run"): []}


def test_every_failure_is_reported_and_gives_status_1(user, tmp_path):
    start = "from airflow.sdk import DAG\n"
    files = {
        "dags/good.py": start + "dag = DAG('twin')",
        "dags/twin.py": start + "dag = DAG('twin')",
        "dags/broken.py": start + "raise ValueError('\\x1b<odd>')",
        "dags/slow.py": start + "import time\ntime.sleep(1.6)",
        "tests/test_sums.py": "def test_right(): assert 1 < 2\ndef test_wrong(): assert 2 < 1",
    }
    options = ("--junit-xml", "r.xml", "--max-import-seconds", "1.5")

    output = user.dexaflow("test", *options, cwd=write_files(tmp_path, files), status=1)

    assert 'dags/twin.py: the Dag "twin" is also declared in dags/good.py' in output
    assert "dags/broken.py:2: does not load" in output and "\x1b" not in output
    assert "and the limit is 1.5 s" in output
    assert outcomes(tmp_path / "r.xml") == {
        ("integrity", "dags/good.py"): [],
        **{("integrity", f"dags/{name}.py"): ["failure"] for name in ("twin", "broken", "slow")},
        (tmp_path.name, "test_right"): [],
        (tmp_path.name, "test_wrong"): ["failure"],
    }


def test_a_folder_with_nothing_to_test_is_refused(user, tmp_path):
    assert "no Dags and no tests" in user.dexaflow("test", cwd=tmp_path, status=1)
    assert "no file or folder nowhere" in user.dexaflow("test", "nowhere", cwd=tmp_path, status=1)
