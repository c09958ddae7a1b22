"""One replica: HTTP for as long as it lives, and a scheduler for as long as it leads."""

import asyncio
import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING

import uvloop

from dexaflow.api.accounts import ensure_admin
from dexaflow.executors.plane import Executor
from dexaflow.executors.replica import ReplicaExecutor
from dexaflow.model.codebase import Codebase
from dexaflow.model.deployment import Outcome, Rollout
from dexaflow.model.garbage import collect_less
from dexaflow.model.retention import Cleaned
from dexaflow.runtime.agent.address import HeadStart, Successors
from dexaflow.scheduler import Scheduler
from dexaflow.scheduler.deployments import BundleCache, Deployments
from dexaflow.scheduler.draining import Draining, let_tasks_finish
from dexaflow.scheduler.leadership import NotLeaderError
from dexaflow.store import StoreError
from dexaflow.store.deployments import current
from dexaflow.store.secret_keys import check_keys
from dexaflow.web.http import HttpServer, signals_to_stop
from dexaflow.web.server.parts import FORGET_SECRETS, Addresses, Parts, open_parts
from dexaflow.web.server.relay import relaying

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger("dexaflow.server")

_SUCCESSORS_KEPT = 8
_PREPARE_SECONDS = 2.0


def run_server(addresses: Addresses, on_ready: Callable[[str, str | None], None]) -> None:
    """Until a signal stops it. `on_ready` gets the URL, and a password if one was generated."""
    with open_parts(addresses) as parts:
        password = ensure_admin(parts.store)
        os.environ.pop("DEXAFLOW_ADMIN_PASSWORD", None)
        uvloop.run(_Server(parts).run(lambda: on_ready(parts.leadership.replica.url(), password)))


class _Server:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._leadership = parts.leadership
        self._scheduler = Scheduler(
            parts.store, parts.logs, parts.settings, guard=parts.leadership.guard
        )
        self._scheduler.refusal = NotLeaderError
        self._cache = BundleCache(
            self._scheduler, parts.storage, parts.folder, in_pods=bool(parts.config.kubernetes)
        )
        self._successors_file = parts.folder / "successors.json"
        self._deployments: Deployments | None = None
        self._may_leave_tasks = True

    async def run(self, on_ready: Callable[[], None]) -> None:
        self._loop, self._signals = asyncio.get_running_loop(), signals_to_stop()
        self._stop = asyncio.create_task(self._signals.get())
        http = HttpServer(self._parts.listener, self._make_app)
        if not (self._parts.config.kubernetes or self._current_bundles()):
            self._stand_by(await self._cache.plainest_codebase())
        async with http.running():
            # First, since importing the web framework would keep a lease from being renewed.
            await http.started()
            if self._parts.config.kubernetes:
                import_module("dexaflow.executors.kubernetes.executor")
            collect_less()
            async with self._leadership.running():
                on_ready()
                naming = asyncio.create_task(self._name_successors())
                while not self._stop.done():
                    await (self._lead() if self._leadership.has_term else self._follow())
                naming.cancel()
                await self._cache.close()

    async def _follow(self) -> None:
        """Until the lead passes to anyone."""
        leadership = self._leadership
        if leader := leadership.other_leader:
            log.info("Following %s", leader.url())
        preparing = asyncio.create_task(self._stay_ready())
        async with relaying(self._parts.agent_port.listener, leader):
            await self._until(lambda: leadership.has_term or leadership.other_leader != leader)
        preparing.cancel()

    async def _stay_ready(self) -> None:
        """Building an environment, or even importing Airflow, takes longer than a take-over may."""
        while True:
            await asyncio.sleep(_PREPARE_SECONDS)
            with suppress(StoreError, OSError):
                loaded = await self._cache.preload(await asyncio.to_thread(self._current_bundles))
                if loaded and not self._parts.config.kubernetes:
                    self._stand_by(loaded[0].codebase)

    def _stand_by(self, codebase: Codebase) -> None:
        self._local_executor().stand_by(HeadStart(codebase, self._parts.settings))

    def _current_bundles(self) -> list[str]:
        with self._parts.store.transaction() as tx:
            return [deployment.bundle for deployment in current(tx).values()]

    async def _lead(self) -> None:
        parts, scheduler, roster = self._parts, self._scheduler, self._leadership.roster
        deployments = Deployments(scheduler, parts.store, self._cache)
        log.info("Leading, in generation %d", roster.generation)
        if roster.is_draining:
            log.warning("The server is drained: no task starts until `dexaflow admin resume`.")
        scheduler.hold(roster.is_draining)
        try:
            # Again, since the first secret may have been stored after this replica started.
            await asyncio.to_thread(check_keys, parts.store, FORGET_SECRETS)
            async with scheduler.running(self._executor()), deployments.running(parts.settings):
                self._deployments, scheduler.refusal = deployments, None
                try:
                    await self._until(lambda: not self._leadership.is_leading)
                    await self._wind_down()
                finally:
                    self._deployments, scheduler.refusal = None, NotLeaderError
        except StoreError as error:
            log.error("%s", error)
        finally:
            await self._leadership.resign()

    def _executor(self) -> Executor:
        config = self._parts.config
        if not config.kubernetes:
            return self._local_executor()
        from dexaflow.executors.kubernetes.executor import KubernetesExecutor

        return KubernetesExecutor(config.kubernetes, self._parts.agent_port, config.agent_lease)

    def _local_executor(self) -> ReplicaExecutor:
        parts = self._parts
        return ReplicaExecutor(
            parts.folder,
            parts.settings.parallelism,
            lease=parts.config.agent_lease,
            agent_port=parts.agent_port,
            successors_file=self._successors_file,
            may_leave_tasks=lambda: self._may_leave_tasks,
        )

    async def _wind_down(self) -> None:
        """Running tasks are left to the next leader, if there is going to be one."""
        if not self._leadership.is_leading:
            log.warning(
                "The lease has run out. Running tasks go on, and report to the next leader."
            )
            return
        self._scheduler.hold(True)
        if self._parts.config.kubernetes:
            return  # Pods outlast a replica, and Kubernetes brings another.
        with suppress(StoreError):
            if self._leadership.others:
                self._may_leave_tasks = bool((await Draining.begin(self._scheduler)).count)
            else:
                self._may_leave_tasks = False
                await let_tasks_finish(self._scheduler, self._signals)

    async def _until(self, condition: Callable[[], bool]) -> None:
        """Or until a signal says to stop."""
        waiting = asyncio.create_task(self._leadership.until(condition))
        await asyncio.wait([waiting, self._stop], return_when=asyncio.FIRST_COMPLETED)
        waiting.cancel()

    async def _name_successors(self) -> None:
        """One that drops out stays named: it may just have lost the database for a moment."""
        urls: dict[str, None] = {}

        def unnamed() -> list[str]:
            others = (each.url("ws", each.agent_port) for each in self._leadership.others)
            return [url for url in others if url not in urls]

        while True:
            Successors(tuple(urls), self._parts.agent_port.token).write(self._successors_file)
            await self._leadership.until(unnamed)
            kept = max(_SUCCESSORS_KEPT, len(self._leadership.others))
            urls = dict.fromkeys([*unnamed(), *urls][:kept])

    # For the HTTP server's threads

    def _make_app(self) -> "ASGIApp":
        from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

        from dexaflow.api.app import create_app
        from dexaflow.api.operations.deployments import deployment_routes
        from dexaflow.api.operations.replicas import replica_routes
        from dexaflow.api.services import Services
        from dexaflow.web.server.forwarding import Forwarding

        parts = self._parts
        services = Services(
            store=parts.store,
            logs=parts.logs,
            scheduler=self._scheduler,
            settings=parts.settings,
            allowed_hosts=None,
            routes=[
                deployment_routes(parts.storage, self._roll_out),
                replica_routes(parts.storage),
            ],
            reparse=self._reparse,
            clean_bundles=self._clean_bundles,
        )
        app = Forwarding(create_app(services), self._leadership, lambda: bool(self._deployments))
        return ProxyHeadersMiddleware(app, parts.config.trusted_proxies)  # type: ignore[arg-type,return-value]

    def _roll_out(self, rollout: Rollout, user: str) -> Future[Outcome]:
        return asyncio.run_coroutine_threadsafe(self._leading().roll_out(rollout, user), self._loop)

    def _clean_bundles(self, before: datetime, dry_run: bool) -> Cleaned:
        cleaning = self._leading().clean(before, dry_run)
        return asyncio.run_coroutine_threadsafe(cleaning, self._loop).result()

    def _reparse(self, project: str, file: str) -> None:
        self._loop.call_soon_threadsafe(self._leading().live.reparse, project, file)

    def _leading(self) -> Deployments:
        if not (deployments := self._deployments):
            raise NotLeaderError
        return deployments
