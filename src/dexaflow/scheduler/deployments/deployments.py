"""Takes a rollout from its bundles' first parse to its plan, or to its commit."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime

from dexaflow.deploy.bundle import SHORT
from dexaflow.deploy.unpacking import Inspection
from dexaflow.model.changes import Changes
from dexaflow.model.deployment import Deployment, Outcome, ProjectPlan, Release, Rollout
from dexaflow.model.retention import Cleaned
from dexaflow.model.settings import Settings
from dexaflow.scheduler.catalog.context import LoadContext
from dexaflow.scheduler.catalog.dependencies import Key, changed_keys
from dexaflow.scheduler.deployments import planning
from dexaflow.scheduler.deployments.bundle_cache import BundleCache
from dexaflow.scheduler.deployments.cleaning import clean_bundles
from dexaflow.scheduler.deployments.live_bundles import LiveBundles
from dexaflow.scheduler.deployments.parsing import ParsedBundle, parse_bundle
from dexaflow.scheduler.deployments.switching import Switch
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.observer import Observer
from dexaflow.scheduler.retention import keep_cleaning
from dexaflow.store import Store, deployments

log = logging.getLogger("dexaflow.deployments")

_PATIENCE_SECONDS = 2.0
"""How long a request waits for a bundle, before it is told of the progress."""
_PARSE_KEPT_SECONDS = 120.0


class Deployments(Observer):
    """For one term of a leader. It belongs to the scheduler's loop."""

    def __init__(self, scheduler: Scheduler, store: Store, cache: BundleCache) -> None:
        self._cache = cache
        self._context = LoadContext(scheduler, store, cache.folder)
        self._parses: dict[str, asyncio.Task[ParsedBundle]] = {}
        self._asked_at: dict[str, float] = {}
        self.live = LiveBundles(self._context, cache, self._recently_parsed)

    @asynccontextmanager
    async def running(self, settings: Settings) -> AsyncIterator[None]:
        async with self.live.running(settings):
            if days := settings.retention_days:
                self._context.start(keep_cleaning(days, self.clean))
            try:
                with self._context.observed_by(self):
                    yield
            finally:
                for task in self._parses.values():
                    task.cancel()

    async def roll_out(self, rollout: Rollout, user: str) -> Outcome:
        with self._context.store.transaction() as tx:
            current = deployments.current(tx)
        rollout = planning.against(rollout, current)
        releases = planning.changed(rollout.releases, current)
        tasks = {it.bundle: self._parse(it.bundle) for it in releases if it.bundle}
        if tasks and (await asyncio.wait(tasks.values(), timeout=_PATIENCE_SECONDS))[1]:
            building = (self._cache.progress.get(digest) for digest in tasks)
            return Outcome(progress=next(filter(None, building), "Importing the Dag files"))
        parses = self._results(tasks)
        if rollout.dry_run:
            olds = [current[it.project] for it in releases if it.project in current]
            before = {old.project: await self._cache.inspection(old.bundle) for old in olds}
            plans = await asyncio.to_thread(self._plans, rollout, current, before, parses)
            return Outcome(plans=plans)
        return Outcome(deployments=tuple(await self._switch(rollout, releases, parses, user)))

    async def clean(self, before: datetime, dry_run: bool = False) -> Cleaned:
        """One portion of the stored bundles. No switch can come to need one of them meanwhile."""
        async with self.live.switching(()):
            store, storage, spared = self._context.store, self._cache.storage, set(self._parses)
            count = await asyncio.to_thread(
                clean_bundles, store, storage, before, spared, dry_run=dry_run
            )
        return Cleaned(bundles=count)

    def _parse(self, digest: str) -> asyncio.Task[ParsedBundle]:
        """The plan's is kept for the deploy that follows it."""
        self._asked_at[digest] = time.monotonic()
        if digest not in self._parses:
            context = self._context
            parse = parse_bundle(context.scheduler, self._cache, digest, context.fast_lane)
            self._parses[digest] = asyncio.create_task(parse)
        return self._parses[digest]

    def _results(self, tasks: Mapping[str, asyncio.Task[ParsedBundle]]) -> dict[str, ParsedBundle]:
        for digest, task in tasks.items():
            if task.exception():
                self._parses.pop(digest, None)
        return {digest: task.result() for digest, task in tasks.items()}

    def _plans(
        self,
        rollout: Rollout,
        current: Mapping[str, Deployment],
        before: Mapping[str, Inspection | None],
        parses: Mapping[str, ParsedBundle],
    ) -> tuple[ProjectPlan, ...]:
        releases = planning.changed(rollout.releases, current)

        def plan(release: Release) -> ProjectPlan:
            name = release.project
            number = current[name].number if name in current else 0
            if release not in releases:
                return ProjectPlan(project=name, current=number, is_unchanged=True)
            return planning.plan(
                tx, name, number, before.get(name), parses.get(release.bundle or "")
            )

        with self._context.store.transaction() as tx:
            planning.check_ids(tx, releases, parses)
            return tuple(map(plan, rollout.releases))

    async def _switch(
        self,
        rollout: Rollout,
        releases: list[Release],
        parses: Mapping[str, ParsedBundle],
        user: str,
    ) -> list[Deployment]:
        async with self.live.switching({release.project for release in releases}):
            # The cache may still have one that has been cleaned away.
            await asyncio.to_thread(self._cache.require_stored, parses)
            made = await self._context.commit(lambda b: Switch(b, rollout, parses, user).apply())
        for new in made:
            self._parses.pop(new.bundle, None)
            log.info(
                "✓ %s by %s: %s is at version %d, %s",
                new.action.title(),
                user,
                new.project,
                new.number,
                new.bundle[:SHORT],
            )
        return made

    def committed(self, changes: Sequence[Changes]) -> None:
        if keys := changed_keys(changes):
            self._forget_parses(lambda _, task: _is_outdated(task, keys))

    def _recently_parsed(self) -> Collection[str]:
        long_ago = time.monotonic() - _PARSE_KEPT_SECONDS
        self._forget_parses(lambda digest, _: self._asked_at[digest] < long_ago)
        return self._parses.keys()

    def _forget_parses(self, is_due: Callable[[str, asyncio.Task[ParsedBundle]], bool]) -> None:
        for digest, task in list(self._parses.items()):
            if task.done() and is_due(digest, task):
                del self._parses[digest]
        self._asked_at = {digest: self._asked_at[digest] for digest in self._parses}


def _is_outdated(task: asyncio.Task[ParsedBundle], changed: Collection[Key]) -> bool:
    """One that failed may have done so for want of what has just been set."""
    if task.exception():
        return True
    reads = [file.reads for file in task.result().files.values()]
    return any(key.name in it.variables | it.connections for it in reads for key in changed)
