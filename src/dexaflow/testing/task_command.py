"""`dexaflow tasks test` and `render`: finds the Dag, and starts `task_process` for it."""

import re
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import uvloop
from msgspec import msgpack, structs

from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import NotFoundError
from dexaflow.model.task_test import TaskTest
from dexaflow.runtime.source import read_source
from dexaflow.scheduler.import_check import check_imports
from dexaflow.scheduler.local_state import WorkspaceState
from dexaflow.scheduler.standalone import Notify
from dexaflow.workspace import Project, Workspace, find_workspace
from dexaflow.workspace.environments import prepare_environment
from dexaflow.workspace.problems import quoted, suggestion


def run_task_test(request: TaskTest, near: Path, notify: Notify) -> int:
    """Gives the exit status. The task has copies of the workspace's Variables and Connections."""
    workspace = find_workspace(near)
    project, file = _find(workspace, request.dag_id, notify)
    environment = uvloop.run(prepare_environment(project, notify))
    with closing(WorkspaceState(workspace.root).open_store()) as store, store.transaction() as tx:
        variables, connections = tuple(tx.all(Variable)), tuple(tx.all(Connection))
    request = structs.replace(request, file=str(file), variables=variables, connections=connections)
    # Standard input is the debugger's, and a file with no name keeps the secrets out of sight.
    with tempfile.TemporaryFile() as handover:
        handover.write(msgpack.encode(request))
        handover.seek(0)
        return subprocess.run(
            [
                environment.python,
                "-P",
                "-m",
                "dexaflow.testing.task_process",
                str(handover.fileno()),
            ],
            cwd=project.root,
            env=environment.activated(project.environ) | {"DEXAFLOW_TESTING": "on"},
            pass_fds=[handover.fileno()],
        ).returncode


def _find(workspace: Workspace, dag_id: str, notify: Notify) -> tuple[Project, Path]:
    """Most Dags spell out their id, and then no file has to be imported twice."""
    projects = workspace.projects()
    owners = {file: p for p in projects if isinstance(p, Project) for file in p.dag_files}
    declaration = re.compile(rf"""(\bDAG|@dag)\(\s*(dag_id\s*=\s*)?["']{re.escape(dag_id)}["']""")
    plain = [file for file in owners if declaration.search(read_source(file))]
    if len(plain) == 1:
        return owners[plain[0]], plain[0]
    check = check_imports(projects, notify)
    files = {dag.spec.dag_id: file for file, parsed in check.parsed.items() for dag in parsed.dags}
    if dag_id not in files:
        hint = suggestion(dag_id, files) if files else ""
        missing = f"There is no Dag {quoted(dag_id)} in {workspace.root}. {hint}"
        raise NotFoundError("\n".join([missing, *map(str, check.problems)]))
    return owners[files[dag_id]], files[dag_id]
