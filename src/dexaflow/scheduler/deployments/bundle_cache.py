"""The bundles that this replica has unpacked, built an environment for, and serves."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from msgspec import structs

from dexaflow.deploy.bundle import SHORT
from dexaflow.deploy.unpacking import Inspection, inspect, project_in, unpack
from dexaflow.model.codebase import Codebase
from dexaflow.model.dag import Origin
from dexaflow.model.errors import NotFoundError, UserError, os_errors_as
from dexaflow.scheduler.deployments import imaged
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.projects import origin_of
from dexaflow.store.storage import Storage
from dexaflow.workspace import Project
from dexaflow.workspace.codebase import codebase_of
from dexaflow.workspace.environments import Environment, prepare_environment
from dexaflow.workspace.workspace import read_workspace

_KEPT_SECONDS = 600.0
"""Since it was last asked for: long enough to read a plan."""
_RETRY_SECONDS = 60.0


def stored_name(digest: str) -> str:
    return f"bundles/{digest}.zip"


def stored_digests(storage: Storage) -> set[str]:
    return {it.removesuffix(".zip") for it in storage.names_in("bundles") if it.endswith(".zip")}


@dataclass(frozen=True)
class LoadedBundle:
    digest: str
    inspection: Inspection
    project: Project
    environment: Environment
    codebase: Codebase

    @property
    def files(self) -> dict[Origin, Path]:
        origins = {origin_of(self.project, path): path for path in self.project.dag_files}
        return {structs.replace(it, bundle=self.digest): path for it, path in origins.items()}


class BundleCache:
    """It outlasts terms, so that a follower is ready to lead."""

    def __init__(
        self, scheduler: Scheduler, storage: Storage, state: Path, *, in_pods: bool = False
    ) -> None:
        self._in_pods = in_pods
        self.folder = state / "bundles"
        self.progress: dict[str, str] = {}
        """By digest, the last word on each environment that is being built."""
        self._scheduler = scheduler
        self.storage = storage
        self._airflow_home = state / "airflow"
        self._loads: dict[str, asyncio.Task[LoadedBundle]] = {}
        self._wanted_at: dict[str, float] = {}
        self._retry_at = 0.0
        self.folder.mkdir(parents=True, exist_ok=True)
        # Tasks that an earlier process started may still be running in these.
        self._wanted_at.update((left.name, time.monotonic()) for left in self.folder.iterdir())

    def load(self, digest: str) -> asyncio.Task[LoadedBundle]:
        """The same task each time, unless that has failed."""
        self._wanted_at[digest] = time.monotonic()
        task = self._loads.get(digest)
        if task is None or (task.done() and task.exception()):
            task = self._loads[digest] = asyncio.create_task(self._load(digest))
        return task

    async def preload(self, digests: Collection[str]) -> list[LoadedBundle]:
        """Those of them that load. What is wrong with the others is the leader's to report."""
        self.keep_only(digests)
        is_retry_due = time.monotonic() > self._retry_at
        if is_retry_due:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        tasks = (
            self.load(it) if is_retry_due or it not in self._loads else self._loads[it]
            for it in digests
        )
        loads = map(asyncio.shield, tasks)
        results = await asyncio.gather(*loads, return_exceptions=True)
        return [result for result in results if isinstance(result, LoadedBundle)]

    async def plainest_codebase(self) -> Codebase:
        """It has no code, and shares its template with every project that asks for nothing."""
        with tempfile.TemporaryDirectory() as empty:
            project = read_workspace(Path(empty)).project(Path(empty))
        return codebase_of(project, await prepare_environment(project), self._airflow_home)

    async def inspection(self, digest: str) -> Inspection | None:
        """Of any bundle, without building anything. None if it cannot be had."""
        try:
            return await asyncio.to_thread(self._fetch, digest)
        except UserError:
            return None

    def require_stored(self, digests: Collection[str]) -> None:
        """It blocks."""
        for digest in digests:
            if not self.storage.exists(stored_name(digest)):
                raise NotFoundError(
                    f"The bundle {digest[:SHORT]} is not in the server's storage. If cleaning has "
                    "removed it, deploy its code again. Otherwise see that all replicas have the "
                    "same DEXAFLOW_STORAGE_URL."
                )

    def keep_only(self, digests: Collection[str]) -> None:
        now = time.monotonic()
        self._wanted_at.update(dict.fromkeys(digests, now))
        for digest, wanted_at in list(self._wanted_at.items()):
            task = self._loads.get(digest)
            if now - wanted_at > _KEPT_SECONDS and (task is None or task.done()):
                del self._wanted_at[digest]
                self._loads.pop(digest, None)
                self._scheduler.withdraw(digest)
                self._throw_away(self.folder / digest)

    async def close(self) -> None:
        for task in self._loads.values():
            task.cancel()
        await asyncio.gather(*self._loads.values(), return_exceptions=True)

    def _throw_away(self, folder: Path) -> None:
        """By another name first, so that half of a bundle is never taken for all of it."""
        with suppress(OSError):
            gone = folder.rename(folder.with_name(f"gone-{uuid4()}"))
            asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, gone, True)

    async def _load(self, digest: str) -> LoadedBundle:
        inspection = await asyncio.to_thread(self._fetch, digest)
        files = self.folder / digest / "files"
        project = await asyncio.to_thread(project_in, files, inspection)
        if self._in_pods:
            environment = imaged.environment_in(inspection.image, project)
            codebase = imaged.codebase_in(environment, project, files)
        else:
            environment = await self._prepare(digest, project)
            # One home for all, so that they share a template and a deploy need not import Airflow.
            codebase = codebase_of(project, environment, self._airflow_home)
        codebase = structs.replace(codebase, key=digest)
        self._scheduler.serve(codebase)
        return LoadedBundle(digest, inspection, project, environment, codebase)

    async def _prepare(self, digest: str, project: Project) -> Environment:
        try:
            return await prepare_environment(
                project, lambda line: self.progress.update({digest: f"{project.name}: {line}"})
            )
        finally:
            self.progress.pop(digest, None)

    def _fetch(self, digest: str) -> Inspection:
        """A bundle's folder appears whole, or not at all."""
        folder = self.folder / digest
        with os_errors_as(f"Cannot unpack a bundle in {self.folder}"):
            if folder.exists():
                with (folder / "bundle.zip").open("rb") as packed:
                    return inspect(packed, digest)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                draft = Path(scratch, digest)
                draft.mkdir()
                self._download(digest, draft / "bundle.zip")
                with (draft / "bundle.zip").open("rb") as packed:
                    inspection = unpack(packed, digest, draft / "files")
                if not folder.exists():
                    draft.rename(folder)
                return inspection

    def _download(self, digest: str, file: Path) -> None:
        self.require_stored([digest])
        self.storage.download(stored_name(digest), file)
