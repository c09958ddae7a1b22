from dexaflow.scheduler.import_check import import_problems
from tests.support.lite import write_files

DAG = "from airflow.sdk import DAG\ndag = DAG({!r})\n"


def test_all_that_does_not_load_is_found_at_once_and_only_within_the_path(tmp_path):
    files = {
        "dexaflow.workspace.yaml": "",
        "dags/good/dag.py": DAG.format("shared"),
        "dags/twin/dag.py": DAG.format("shared"),
        "dags/typo/dag.py": DAG.format("typo") + "dag.no_such_thing()",
        "elsewhere/dag.py": "raise SystemExit",
    }
    write_files(tmp_path, files)

    typo, twin = import_problems(tmp_path / "dags", print)

    assert (typo.file.parent.name, typo.line) == ("typo", 3)
    assert "no attribute 'no_such_thing'" in typo.message
    assert twin.file.parent.name == "twin" and "good/dag.py" in twin.message


def test_an_override_for_a_task_that_no_dag_has_is_warned_of(tmp_path):
    dag = "from airflow.sdk import DAG, task\nwith DAG('a'): task(task_id='hello')(lambda: 1)()"
    overrides = "tasks: {helo: {retries: 1}, hello: {retries: 1}}"
    write_files(tmp_path, {"dag.py": dag, "dexaflow.yaml": overrides})
    said = []

    assert import_problems(tmp_path, said.append) == []
    assert [line.partition("yaml: ")[2] for line in said] == [
        'no Dag has the task "helo". Did you mean "hello"?'
    ]
