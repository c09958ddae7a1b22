"""Keeps loaded the bundles that the store says are deployed, or that a run still needs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from uuid import UUID

from dexaflow.deploy.bundle import SHORT
from dexaflow.model.changes import Changes
from dexaflow.model.codebase import ParsedFile
from dexaflow.model.dag import Origin
from dexaflow.model.errors import UserError
from dexaflow.model.run import Run
from dexaflow.model.settings import Settings
from dexaflow.scheduler.catalog import registry
from dexaflow.scheduler.catalog.context import LoadContext
from dexaflow.scheduler.catalog.dag_file import DagFile
from dexaflow.scheduler.catalog.reloading import Reloader
from dexaflow.scheduler.deployments.bundle_cache import BundleCache, LoadedBundle
from dexaflow.scheduler.deployments.switching import forget_other_files
from dexaflow.scheduler.observer import Observer
from dexaflow.store import StoreError, deployments
from dexaflow.workspace.config import PROJECT_FILE

log = logging.getLogger("dexaflow.deployments")

_REVIEW_SECONDS = 30.0
_RETRY_SECONDS = 1.0


class LiveBundles(Observer):
    def __init__(
        self, context: LoadContext, cache: BundleCache, also_wanted: Callable[[], Collection[str]]
    ) -> None:
        """`also_wanted` gives the digests of further bundles that must stay in the cache."""
        self._context = context
        self._cache = cache
        self._also_wanted = also_wanted
        self._live: dict[str, list[DagFile]] = {}
        """The files of each current bundle, which are parsed again as in Lite."""
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._known_versions: Collection[UUID] = ()
        self._must_review = asyncio.Event()
        self._switching = asyncio.Lock()

    @asynccontextmanager
    async def running(self, settings: Settings) -> AsyncIterator[None]:
        self._context.has_loaded = True
        async with Reloader(self._context, self._files).running(settings.min_file_process_interval):
            self._context.start(self._keep_reviewing())
            with self._context.observed_by(self):
                yield

    @asynccontextmanager
    async def switching(self, projects: Collection[str]) -> AsyncIterator[None]:
        """For the commit that gives these projects other bundles."""
        async with self._switching:
            # A parse of the old code that ended after the commit would make it current again.
            self._stop_keeping(
                [d for d, files in self._live.items() if files[0].origin.project in projects]
            )
            try:
                yield
            finally:
                self._must_review.set()

    def committed(self, changes: Sequence[Changes]) -> None:
        for record in (record for each in changes for record in each.saved):
            # An old run that is cleared needs its own code again.
            if type(record) is Run and record.version_id not in self._known_versions:
                self._must_review.set()

    async def _keep_reviewing(self) -> None:
        while True:
            self._must_review.clear()
            pause = _REVIEW_SECONDS
            try:
                async with self._switching:
                    self._review()
            except StoreError:
                pause = _RETRY_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._must_review.wait(), pause)

    def _review(self) -> None:
        with self._context.store.transaction() as tx:
            current = {it.bundle: it.project for it in deployments.current(tx).values()}
            in_use = deployments.origins_in_use(tx)
        self._known_versions = in_use.keys()
        wanted = {it.bundle for it in in_use.values() if it.bundle} | current.keys()
        self._stop_keeping((self._keepers.keys() - wanted) | (self._live.keys() - current.keys()))
        for digest in wanted:
            keeper = self._keepers.get(digest)
            if not keeper or (keeper.done() and digest in current and digest not in self._live):
                self._keepers[digest] = self._context.start(self._keep(digest))
        self._cache.keep_only(wanted.union(self._also_wanted()))

    async def _keep(self, digest: str) -> None:
        """Until the bundle loads, its runs wait."""
        pause = _RETRY_SECONDS
        while True:
            try:
                loaded = await asyncio.shield(self._cache.load(digest))
                async with self._switching:
                    self._go_live(loaded)
                return
            except UserError as error:
                log.error("✗ The bundle %s does not load. %s", digest[:SHORT], error)
                with suppress(StoreError):
                    self._show_failure(digest, error)
            await asyncio.sleep(pause := min(2 * pause, _REVIEW_SECONDS))

    def _go_live(self, loaded: LoadedBundle) -> None:
        if project := self._project_on(loaded.digest):
            files = [DagFile(self._context, path, origin) for origin, path in loaded.files.items()]
            self._context.commit(partial(forget_other_files, project=project, kept=loaded.files))
            self._live[loaded.digest] = files
            for file in files:
                file.load(loaded.environment.key)

    def _show_failure(self, digest: str, error: UserError) -> None:
        if project := self._project_on(digest):
            origin = Origin(project=project, file=PROJECT_FILE)
            parsed = ParsedFile(error=str(error))
            self._context.commit(lambda batch: registry.register_file(batch, origin, parsed, ""))

    def _project_on(self, digest: str) -> str | None:
        """The one whose current bundle it is."""
        with self._context.store.transaction() as tx:
            current = deployments.current(tx).values()
        return next((it.project for it in current if it.bundle == digest), None)

    def _stop_keeping(self, digests: Collection[str]) -> None:
        for digest in digests:
            if keeper := self._keepers.pop(digest, None):
                keeper.cancel()
            for file in self._live.pop(digest, ()):
                file.hold()

    def _files(self) -> Iterator[DagFile]:
        return (file for files in self._live.values() for file in files)

    def reparse(self, project: str, file: str) -> None:
        for each in self._files():
            if (each.origin.project, each.origin.file) == (project, file):
                each.refresh()
