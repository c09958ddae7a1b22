import subprocess
import sys

import pytest

from dexaflow.cli import main
from tests.support.files import DAG, write_files


@pytest.fixture
def dexaflow(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def dexaflow(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["dexaflow", *arguments])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
        with pytest.raises(SystemExit) as caught:
            main()
        output = "".join(capsys.readouterr())
        assert caught.value.code == status, output
        return output

    return dexaflow


def test_a_new_project_in_a_new_workspace_is_valid(dexaflow, tmp_path, monkeypatch):
    dexaflow("workspace", "init", "sales", "--git")
    monkeypatch.chdir("sales")
    assert dexaflow("new", "null").startswith('Created DAG "null" in dags/null\n\nNext steps:\n')
    assert dexaflow("validate", "dags/null") == "dags/null is valid\n"
    files = {file.name for file in (tmp_path / "sales/dags/null").iterdir()}
    assert files == {"dag.py", "dexaflow.yaml"}
    assert (tmp_path / "sales/.git").is_dir()


def test_nothing_is_overwritten_or_written_astray(dexaflow, tmp_path):
    assert "not in a workspace" in dexaflow("new", "a", status=1)
    write_files(tmp_path, {".gitignore": "mine", "dags/a/dag.py": "mine"})
    dexaflow("workspace", "init", ".")
    assert "already exists" in dexaflow("workspace", "init", ".", status=1)
    assert "already exists" in dexaflow("new", "a", status=1)
    assert "cannot be a Dag id" in dexaflow("new", "../a", status=1)
    assert {(tmp_path / name).read_text() for name in (".gitignore", "dags/a/dag.py")} == {"mine"}


def test_validate_shows_the_errors_of_all_files_at_once(dexaflow, tmp_path):
    files = {
        "dexaflow.workspace.yaml": "default: {}",
        "dags/a/dexaflow.yaml": "dag_id: a\nownr: me\ndependencies: [pandas=2]",
        "dags/a/dag.py": "\ndef broken(:",
        "dags/b/dexaflow.yaml": "dag_id: a",
        "dags/b/dag.py": "raise SystemExit('never run')",
        "dags/b/words.py": "return",
        "dags/c/dexaflow.yaml": "",
        "dags/d/dag.py": DAG,
        "dags/d/dexaflow.yml": "",
    }
    write_files(tmp_path, files)
    assert [line.split(": ")[0] for line in dexaflow("validate", status=1).splitlines()] == [
        "dexaflow.workspace.yaml:1",
        "dags/a/dexaflow.yaml:2",
        "dags/a/dag.py:2",
        "dags/a/dexaflow.yaml:3",
        "dags/b/words.py:1",
        "dags/c",
        "dags/d/dexaflow.yml",
        "dags/b/dexaflow.yaml",
    ]


def test_validating_nothing_is_no_success(dexaflow):
    assert "There is no Dag" in dexaflow("validate", status=1)


def test_the_doctor_finds_no_fault_in_a_fresh_installation(dexaflow):
    assert "! workspace: There is no Dag" in dexaflow("doctor")


def test_a_usage_error_does_not_look_like_a_failed_run(dexaflow):
    assert "No such option" in dexaflow("new", "--wrong", status=1)
    assert "Apache Airflow 3" in dexaflow("--version")


def test_validate_imports_nothing_heavy(tmp_path):
    write_files(tmp_path, {"dag.py": DAG})
    command = [sys.executable, "-X", "importtime", "-m", "dexaflow", "validate", tmp_path]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "yaml" in imported
    assert not imported & {"airflow", "asyncio", "rich", "sqlalchemy", "packaging", "pathspec"}
