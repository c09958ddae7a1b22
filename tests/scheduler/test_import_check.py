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
