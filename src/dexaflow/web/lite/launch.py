"""The first moments of Lite.

Importing Airflow is the longest part of a start, so the agent is set to it before the control plane
is even imported. Keep this module's own imports light.
"""

import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvloop
from msgspec import Struct

from dexaflow.executors.local import LocalExecutor
from dexaflow.model.errors import UserError
from dexaflow.runtime.agent.address import HeadStart
from dexaflow.web.http import listen, signals_to_stop
from dexaflow.workspace import Project, Workspace, find_workspace, state_folder
from dexaflow.workspace.codebase import codebase_of
from dexaflow.workspace.config import WORKSPACE_FILE
from dexaflow.workspace.environments import environment_at_hand
from dexaflow.workspace.layout import existing
from dexaflow.workspace.running import RunningLite, sole_use

_HOST = "127.0.0.1"


class Ready(Struct, frozen=True, kw_only=True):
    url: str
    login: str
    root: Path
    password: str | None
    """Only if it has just been generated."""
    has_dag_files: bool


class Launch(Struct, frozen=True, kw_only=True):
    workspace: Workspace
    scope: Path
    """Only the Dags in here are loaded."""
    listener: socket.socket
    address: RunningLite
    on_ready: Callable[[Ready], None]


def run_lite(path: Path | None, port: int, on_ready: Callable[[Ready], None]) -> None:
    """Until a signal stops it."""
    workspace = find_workspace(path or Path.cwd())
    scope = existing(path or workspace.root)
    _refuse_to_search_everything(scope)
    with sole_use(workspace.root) as publish, listen(_HOST, port) as listener:
        url = f"http://{_HOST}:{listener.getsockname()[1]}"
        os.environ.setdefault("AIRFLOW__API__BASE_URL", url)  # for `ti.log_url`
        address = RunningLite(url, os.getpid(), secrets.token_urlsafe(32))
        publish(address)
        launch = Launch(
            workspace=workspace, scope=scope, listener=listener, address=address, on_ready=on_ready
        )
        uvloop.run(_run(launch))


async def _run(launch: Launch) -> None:
    workspace, signals = launch.workspace, signals_to_stop()
    executor = LocalExecutor(
        state_folder(workspace.root), workspace.settings.parallelism, outlives_control_plane=True
    )
    with executor.head_start(await _first_at_hand(launch)):
        from dexaflow.web.lite.assembly import serve

        await serve(launch, executor, signals)


async def _first_at_hand(launch: Launch) -> HeadStart | None:
    for project in launch.workspace.projects(launch.scope):
        if isinstance(project, Project) and (environment := await environment_at_hand(project)):
            return HeadStart(codebase_of(project, environment), launch.workspace.settings)
    return None


def _refuse_to_search_everything(folder: Path) -> None:
    if folder in (Path.home(), Path(folder.anchor)) and not (folder / WORKSPACE_FILE).is_file():
        raise UserError(
            f"{folder} is not a workspace, and Lite would import every Dag file anywhere below it. "
            "Name a folder of Dags, or make a workspace with `dexaflow workspace init NAME`."
        )
