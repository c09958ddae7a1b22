"""Lite's control plane. The scheduler and the catalog have the main thread, and HTTP another."""

import asyncio
import logging
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from dexaflow.api.accounts import ensure_admin
from dexaflow.executors.plane import Executor
from dexaflow.model.access import ADMIN
from dexaflow.model.garbage import collect_less
from dexaflow.scheduler import Scheduler
from dexaflow.scheduler.catalog import Catalog
from dexaflow.scheduler.draining import let_tasks_finish
from dexaflow.scheduler.local_state import LOGS_FOLDER, WorkspaceState
from dexaflow.store import Logs, Store, StoreError
from dexaflow.store.secret_keys import check_keys
from dexaflow.web.http import HttpServer
from dexaflow.web.lite.launch import Launch, Ready

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger("dexaflow.lite")


async def serve(launch: Launch, executor: Executor, signals: asyncio.Queue[None]) -> None:
    state = WorkspaceState(launch.workspace.root)
    with closing(state.open_store()) as store:
        check_keys(store)
        await _Lite(launch, store, Logs(state.folder / LOGS_FOLDER)).run(executor, signals)


class _Lite:
    def __init__(self, launch: Launch, store: Store, logs: Logs) -> None:
        self._launch = launch
        self._workspace = launch.workspace
        self._store = store
        self._logs = logs
        self._loop = asyncio.get_running_loop()
        self._scheduler = Scheduler(store, logs, self._workspace.settings)
        self._catalog = Catalog(self._scheduler, store, self._workspace, launch.scope)
        self._http = HttpServer(launch.listener, self._make_app)
        self._password: str | None = None

    async def run(self, executor: Executor, signals: asyncio.Queue[None]) -> None:
        async with self._scheduler.running(executor), self._http.running():
            async with self._catalog.running():
                starting = asyncio.create_task(self._announce())
                stop = asyncio.create_task(signals.get())
                await asyncio.wait([starting, stop], return_when=asyncio.FIRST_COMPLETED)
                if not starting.cancel():
                    starting.result()
                await stop
            with suppress(StoreError):  # a store that has failed must not keep Lite from stopping
                await let_tasks_finish(self._scheduler, signals)

    async def _announce(self) -> None:
        await self._http.started()
        await self._catalog.loaded()
        collect_less()
        ready = Ready(
            url=self._launch.address.url,
            login=ADMIN,
            root=self._workspace.root,
            password=self._password,
            has_dag_files=not self._catalog.is_empty,
        )
        self._launch.on_ready(ready)

    def _make_app(self) -> "ASGIApp":
        """The web framework is imported only now, so that runs resume without waiting for it."""
        from dexaflow.api.app import create_app
        from dexaflow.api.services import Services
        from dexaflow.web.editor import EDITOR_LINK, editor_routes
        from dexaflow.web.lite.refresh import REFRESH_SCRIPT, refresh_routes

        def reparse(project: str, file: str) -> None:
            self._loop.call_soon_threadsafe(self._catalog.reparse, project, file)

        self._password = ensure_admin(self._store)
        services = Services(
            store=self._store,
            logs=self._logs,
            scheduler=self._scheduler,
            settings=self._workspace.settings,
            links=[EDITOR_LINK],
            scripts=[REFRESH_SCRIPT],
            routes=[
                editor_routes(self._workspace.root, self._catalog, self._loop),
                refresh_routes(self._catalog),
            ],
            reparse=reparse,
            owner_secret=self._launch.address.token,
        )
        return create_app(services)
