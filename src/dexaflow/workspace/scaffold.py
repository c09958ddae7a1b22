"""Writes new workspaces and projects. It never overwrites a file."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

from dexaflow.model.errors import ConflictError, UserError, os_errors_as
from dexaflow.workspace import layout
from dexaflow.workspace.config import DAG_FILE, PROJECT_FILE, WORKSPACE_FILE
from dexaflow.workspace.problems import quoted, shown

_WORKSPACE = """\
schema_version: "1.0"

# Control planes to deploy to. `dexaflow target add NAME URL` adds one.
default_target:
targets: {}

# For the tasks of all projects, such as `retries: 2`. A project's own values win.
defaults: {}
"""
_GITIGNORE = """\
.env
.venv/
.pytest_cache/
__pycache__/
"""
_PROJECT = """\
schema_version: "1.0"
dag_id: "{dag_id}"
python_version: "{python}"
# Such as [pandas==2.3.1]. Without this key, they are taken from requirements.txt.
dependencies: []
"""
_DAG = '''\
"""A first Dag. Replace its task with your own."""

from airflow.sdk import DAG, task


@task
def hello() -> str:
    print("Hello from {dag_id}")
    return "hello"


with DAG("{dag_id}", schedule=None):
    hello()
'''
_FIRST_TEST_FILE = "test_dags.py"
_FIRST_TEST = '''\
"""Tests of all the workspace's Dags. Run them with `dexaflow test` or `pytest`.

A test of one Dag can run it: `assert dag_bag.get_dag("my_dag").test().state == "success"`.
"""


def test_every_dag_file_loads(dag_bag):
    assert dag_bag.import_errors == {}


def test_every_dag_has_tasks(dag_bag):
    assert [dag.dag_id for dag in dag_bag.dags.values() if not dag.tasks] == []
'''


def create_workspace(folder: Path, git: bool) -> None:
    """The folder may exist and hold Dags already."""
    if git and not shutil.which("git"):
        raise UserError("--git needs git, which is not installed. Install it, or leave --git out.")
    _write(folder, {WORKSPACE_FILE: _WORKSPACE})
    if not (folder / ".gitignore").exists():
        _write(folder, {".gitignore": _GITIGNORE})
    _write(folder / layout.DAGS_FOLDER, {})
    if not (folder / "tests").exists():
        _write(folder / "tests", {_FIRST_TEST_FILE: _FIRST_TEST})
    if git:
        done = subprocess.run(["git", "init", "-q"], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"The workspace is there, but git init failed: {done.stderr.strip()}")


def create_project(dag_id: str, near: Path) -> Path:
    """Adds it to the workspace or Airflow repo around `near`, and returns its folder."""
    if not re.fullmatch(r"\w[\w.-]{0,249}", dag_id) or ".." in dag_id:
        raise UserError(
            f"{quoted(dag_id)} cannot be a Dag id. Use up to 250 letters, digits, underscores, "
            "dashes and single dots, and begin with neither a dash nor a dot."
        )
    workspace = layout.workspace_root(layout.existing(near))
    dags = workspace / layout.DAGS_FOLDER
    if not dags.is_dir() and not (workspace / WORKSPACE_FILE).is_file():
        raise UserError(
            f"{workspace} is not in a workspace. Make it one with `dexaflow workspace init .`, "
            "or make a new one with `dexaflow workspace init NAME` and go there."
        )
    values = {"dag_id": dag_id, "python": sysconfig.get_python_version()}
    folder = dags / dag_id
    _write(folder, {DAG_FILE: _DAG.format(**values), PROJECT_FILE: _PROJECT.format(**values)})
    return folder


def _write(folder: Path, files: dict[str, str]) -> None:
    with os_errors_as(f"Cannot write to {shown(folder)}"):
        for name in files:
            if (folder / name).exists():
                raise ConflictError(f"{shown(folder / name)} already exists. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
