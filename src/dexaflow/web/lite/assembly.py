"""Starting Lite, and stopping it. The scheduler has the main thread."""

import asyncio
import gc
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import uvloop
from msgspec import Struct

from dexaflow.api.accounts import ADMIN, ensure_admin
from dexaflow.executors.local import LocalExecutor
from dexaflow.model.errors import UserError
from dexaflow.scheduler import Scheduler
from dexaflow.scheduler.catalog import Catalog
from dexaflow.scheduler.draining import Draining
from dexaflow.scheduler.local_state import LOGS_FOLDER, WorkspaceState
from dexaflow.store import Logs, Store
from dexaflow.web.http import HttpServer, listen
from dexaflow.workspace import Workspace, find_workspace
from dexaflow.workspace.config import WORKSPACE_FILE
from dexaflow.workspace.layout import existing
from dexaflow.workspace.running import RunningLite, sole_use

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger("dexaflow.lite")

HOST = "127.0.0.1"
_SECONDS_FOR_RUNNING_TASKS = 10


class Ready(Struct, frozen=True, kw_only=True):
    url: str
    login: str
    root: Path
    password: str | None
    """Only if it has just been generated."""
    has_dag_files: bool


def run_lite(path: Path | None, port: int, on_ready: Callable[[Ready], None]) -> None:
    """Until a signal stops it. With a `path`, only the Dags in there are loaded."""
    workspace = find_workspace(path or Path.cwd())
    _refuse_to_search_everything(workspace.root)
    state = WorkspaceState(workspace.root)
    with (
        sole_use(workspace.root) as publish,
        listen(HOST, port) as listener,
        closing(state.open_store()) as store,
    ):
        lite = _Lite(workspace, existing(path or workspace.root), state, store, listener)
        publish(RunningLite(lite.url, os.getpid()))
        uvloop.run(lite.run(on_ready))


def _refuse_to_search_everything(root: Path) -> None:
    if root in (Path.home(), Path(root.anchor)) and not (root / WORKSPACE_FILE).is_file():
        raise UserError(
            f"{root} is not a workspace, and Lite would import every Dag file anywhere below it. "
            "Name a folder of Dags, or make a workspace with `dexaflow workspace init NAME`."
        )


class _Lite:
    def __init__(
        self,
        workspace: Workspace,
        scope: Path,
        state: WorkspaceState,
        store: Store,
        listener: socket.socket,
    ) -> None:
        settings = workspace.settings
        self.url = f"http://{HOST}:{listener.getsockname()[1]}"
        self._workspace = workspace
        self._store = store
        self._logs = Logs(state.folder / LOGS_FOLDER)
        self._scheduler = Scheduler(store, self._logs, settings)
        self._executor = LocalExecutor(
            state.folder, settings.parallelism, outlives_control_plane=True
        )
        self._catalog = Catalog(self._scheduler, store, workspace, scope)
        self._listener = listener
        self._password: str | None = None
        self._signals: asyncio.Queue[None] = asyncio.Queue()

    async def run(self, on_ready: Callable[[Ready], None]) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under `nohup`, the terminal's closing must go on being ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                loop.add_signal_handler(number, self._signals.put_nowait, None)
        http = HttpServer(self._listener, partial(self._make_app, loop))
        async with self._scheduler.running(self._executor), http.running():
            async with self._catalog.running(), asyncio.TaskGroup() as group:
                starting = group.create_task(self._announce(http, on_ready))
                await self._signals.get()
                starting.cancel()
            await self._let_tasks_finish()

    async def _announce(self, http: HttpServer, on_ready: Callable[[Ready], None]) -> None:
        await http.started()
        await self._catalog.loaded()
        # What start-up made is here to stay, and no collection need look at it again.
        gc.freeze()
        ready = Ready(
            url=self.url,
            login=ADMIN,
            root=self._workspace.root,
            password=self._password,
            has_dag_files=not self._catalog.is_empty,
        )
        on_ready(ready)

    def _make_app(self, loop: asyncio.AbstractEventLoop) -> "ASGIApp":
        """The web framework is imported only now, while the agent's template imports Airflow."""
        from dexaflow.api.app import create_app
        from dexaflow.api.services import Services
        from dexaflow.web.editor import EDITOR_LINK, editor_routes

        def reparse(project: str, file: str) -> None:
            loop.call_soon_threadsafe(self._catalog.reparse, project, file)

        self._password = ensure_admin(self._store)
        services = Services(
            store=self._store,
            logs=self._logs,
            scheduler=self._scheduler,
            settings=self._workspace.settings,
            links=[EDITOR_LINK],
            routes=[editor_routes(self._workspace.root, self._catalog, loop)],
            reparse=reparse,
        )
        return create_app(services)

    async def _let_tasks_finish(self) -> None:
        with suppress(UserError):  # a store that has failed must not keep Lite from stopping
            draining = await Draining.begin(self._scheduler)
            if not draining.count:
                return
            log.warning(
                "Waiting up to %d s for %d running %s. Press Ctrl-C again to stop at once.",
                _SECONDS_FOR_RUNNING_TASKS,
                draining.count,
                "task" if draining.count == 1 else "tasks",
            )
            ends = map(asyncio.ensure_future, (draining.finished(), self._signals.get()))
            await asyncio.wait(
                ends, timeout=_SECONDS_FOR_RUNNING_TASKS, return_when=asyncio.FIRST_COMPLETED
            )
            if draining.count:
                log.warning("Stopping %d still running. Each loses this try.", draining.count)
