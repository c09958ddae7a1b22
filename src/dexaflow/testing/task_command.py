"""`dexaflow tasks test` and `render`: finds the Dag, and starts `task_process` for it."""

import os
import re
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import uvloop
from msgspec import msgpack, structs

from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import NotFoundError
from dexaflow.model.task_test import TaskTest
from dexaflow.runtime.source import read_source
from dexaflow.workspace import Project, Workspace, find_workspace
from dexaflow.workspace.environments import Progress, prepare_environment
from dexaflow.workspace.problems import quoted, suggestion


def run_task_test(request: TaskTest, near: Path, notify: Progress) -> int:
    """Gives the exit status. The task has copies of the workspace's Variables and Connections."""
    workspace = find_workspace(near)
    project, file = _find(workspace, request.dag_id, notify)
    environment = uvloop.run(prepare_environment(project, notify))
    # Standard input is the debugger's, and a pipe keeps the secrets out of sight.
    theirs, ours = os.pipe()
    module = "dexaflow.testing.task_process"
    program = [str(environment.python), "-P", "-m", module, str(file), str(theirs)]
    environ = environment.activated(project.environ) | {"DEXAFLOW_TESTING": "on"}
    with subprocess.Popen(program, cwd=project.root, env=environ, pass_fds=[theirs]) as process:
        os.close(theirs)
        with suppress(BrokenPipeError), os.fdopen(ours, "wb") as handover:
            handover.write(msgpack.encode(_completed(request, workspace)))
    return process.returncode


def _completed(request: TaskTest, workspace: Workspace) -> TaskTest:
    # Imported only now, while the task's process imports Airflow.
    from dexaflow.scheduler.local_state import WorkspaceState

    with closing(WorkspaceState(workspace.root).open_store()) as store, store.transaction() as tx:
        variables, connections = tuple(tx.all(Variable)), tuple(tx.all(Connection))
    return structs.replace(request, variables=variables, connections=connections)


def _find(workspace: Workspace, dag_id: str, notify: Progress) -> tuple[Project, Path]:
    """Most Dags spell out their id, and then no file has to be imported twice."""
    projects = workspace.projects()
    owners = {file: p for p in projects if isinstance(p, Project) for file in p.dag_files}
    declaration = re.compile(rf"""(\bDAG|@dag)\(\s*(dag_id\s*=\s*)?["']{re.escape(dag_id)}["']""")
    plain = [file for file in owners if declaration.search(read_source(file))]
    if len(plain) == 1:
        return owners[plain[0]], plain[0]
    from dexaflow.scheduler.import_check import check_imports

    check = check_imports(projects, notify)
    files = {dag.spec.dag_id: file for file, parsed in check.parsed.items() for dag in parsed.dags}
    if dag_id not in files:
        hint = suggestion(dag_id, files) if files else ""
        missing = f"There is no Dag {quoted(dag_id)} in {workspace.root}. {hint}"
        raise NotFoundError("\n".join([missing, *map(str, check.problems)]))
    return owners[files[dag_id]], files[dag_id]
