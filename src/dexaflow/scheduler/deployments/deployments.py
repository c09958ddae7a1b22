"""Rollouts, and keeping loaded what the store says is deployed or still running."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from uuid import UUID

from dexaflow.deploy.bundle import SHORT
from dexaflow.deploy.unpacking import Inspection
from dexaflow.model.changes import Changes
from dexaflow.model.codebase import ParsedFile
from dexaflow.model.dag import Origin
from dexaflow.model.deployment import Deployment, Outcome, ProjectPlan, Release, Rollout
from dexaflow.model.errors import UserError
from dexaflow.model.run import Run
from dexaflow.model.settings import Settings
from dexaflow.scheduler.catalog import listening, registry
from dexaflow.scheduler.catalog.dag_file import DagFile
from dexaflow.scheduler.catalog.dependencies import Key, changed_keys, stamps_now
from dexaflow.scheduler.catalog.shared import Shared
from dexaflow.scheduler.deployments import planning
from dexaflow.scheduler.deployments.shelf import Loaded, Shelf
from dexaflow.scheduler.deployments.switching import Switch, forget_other_files
from dexaflow.scheduler.deployments.trial import Trial, try_out
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.observer import Observer
from dexaflow.store import Store, StoreError, deployments
from dexaflow.workspace.config import PROJECT_FILE

log = logging.getLogger("dexaflow.deployments")

_PATIENCE_SECONDS = 2.0
"""How long a request waits for a bundle, before it is told of the progress."""
_REVIEW_SECONDS = 30.0
_RETRY_SECONDS = 1.0
_TRIAL_SECONDS = 120.0


class Deployments(Observer):
    """For one term of a leader. It belongs to the scheduler's loop."""

    def __init__(self, scheduler: Scheduler, store: Store, shelf: Shelf) -> None:
        self._shelf = shelf
        self._shared = Shared(scheduler, store, self._shelf.folder)
        self._live: dict[str, list[DagFile]] = {}
        """The files of each current bundle, which are parsed again as in Lite."""
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._trials: dict[str, asyncio.Task[Trial]] = {}
        self._tried_at: dict[str, float] = {}
        self._known_versions: Collection[UUID] = ()
        self._must_review = asyncio.Event()
        self._switching = asyncio.Lock()

    @asynccontextmanager
    async def running(self, settings: Settings) -> AsyncIterator[None]:
        shared = self._shared
        shared.scheduler.observers.append(self)
        shared.start(self._keep_reviewing())
        shared.start(listening.look_for_changes(shared, self._files))
        shared.start(listening.refresh(shared, self._files, settings.min_file_process_interval))
        shared.has_loaded = True
        try:
            yield
        finally:
            shared.scheduler.observers.remove(self)
            for trial in self._trials.values():
                trial.cancel()
            await shared.stop()

    # Rollouts

    async def roll_out(self, rollout: Rollout, user: str) -> Outcome:
        with self._shared.store.transaction() as tx:
            current = deployments.current(tx)
        rollout = planning.against(rollout, current)
        releases = planning.changed(rollout.releases, current)
        tasks = {it.bundle: self._trial(it.bundle) for it in releases if it.bundle}
        if tasks and (await asyncio.wait(tasks.values(), timeout=_PATIENCE_SECONDS))[1]:
            building = (self._shelf.progress.get(digest) for digest in tasks)
            return Outcome(progress=next(filter(None, building), "Importing the Dag files"))
        trials = self._results(tasks)
        if rollout.dry_run:
            olds = [current[it.project] for it in releases if it.project in current]
            before = {old.project: await self._shelf.inspection(old.bundle) for old in olds}
            plans = await asyncio.to_thread(self._plans, rollout, current, before, trials)
            return Outcome(plans=plans)
        return Outcome(deployments=tuple(await self._switch(rollout, releases, trials, user)))

    def _trial(self, digest: str) -> asyncio.Task[Trial]:
        """The plan's is kept for the deploy that follows it."""
        self._tried_at[digest] = time.monotonic()
        if digest not in self._trials:
            shared = self._shared
            trial = try_out(shared.scheduler, self._shelf, digest, shared.fast_lane)
            self._trials[digest] = asyncio.create_task(trial)
        return self._trials[digest]

    def _results(self, tasks: Mapping[str, asyncio.Task[Trial]]) -> dict[str, Trial]:
        for digest, task in tasks.items():
            if task.exception():
                self._trials.pop(digest, None)
        return {digest: task.result() for digest, task in tasks.items()}

    def _plans(
        self,
        rollout: Rollout,
        current: Mapping[str, Deployment],
        before: Mapping[str, Inspection | None],
        trials: Mapping[str, Trial],
    ) -> tuple[ProjectPlan, ...]:
        releases = planning.changed(rollout.releases, current)

        def plan(release: Release) -> ProjectPlan:
            name = release.project
            number = current[name].number if name in current else 0
            if release not in releases:
                return ProjectPlan(project=name, current=number, is_unchanged=True)
            return planning.plan(
                tx, name, number, before.get(name), trials.get(release.bundle or "")
            )

        with self._shared.store.transaction() as tx:
            planning.check_ids(tx, releases, trials)
            return tuple(map(plan, rollout.releases))

    async def _switch(
        self, rollout: Rollout, releases: list[Release], trials: Mapping[str, Trial], user: str
    ) -> list[Deployment]:
        async with self._switching:
            # A parse of the old code that ended after the commit would make it current again.
            projects = {release.project for release in releases}
            self._stop_keeping(
                [d for d, files in self._live.items() if files[0].origin.project in projects]
            )
            try:
                made = await self._shared.commit(lambda b: Switch(b, rollout, trials, user).apply())
            finally:
                self._must_review.set()
        for new in made:
            self._trials.pop(new.bundle, None)
            log.info(
                "✓ %s by %s: %s is at version %d, %s",
                new.action.title(),
                user,
                new.project,
                new.number,
                new.bundle[:SHORT],
            )
        return made

    # Following the store

    def committed(self, changes: Sequence[Changes]) -> None:
        for record in (record for each in changes for record in each.saved):
            # An old run that is cleared needs its own code again.
            if type(record) is Run and record.version_id not in self._known_versions:
                self._must_review.set()
        if keys := {key for each in changes for key in changed_keys(each)}:
            self._forget_trials(lambda _, task: _is_outdated(task, keys))
            stamps = stamps_now(self._shared.store)
            for file in self._files():
                file.notice(keys, stamps)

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
        with self._shared.store.transaction() as tx:
            current = {it.bundle: it.project for it in deployments.current(tx).values()}
            in_use = deployments.origins_in_use(tx)
        self._known_versions = in_use.keys()
        wanted = {it.bundle for it in in_use.values() if it.bundle} | current.keys()
        self._stop_keeping((self._keepers.keys() - wanted) | (self._live.keys() - current.keys()))
        for digest in wanted:
            keeper = self._keepers.get(digest)
            if not keeper or (keeper.done() and digest in current and digest not in self._live):
                self._keepers[digest] = self._shared.start(self._keep(digest))
        long_ago = time.monotonic() - _TRIAL_SECONDS
        self._forget_trials(lambda digest, _: self._tried_at[digest] < long_ago)
        self._shelf.keep_only(wanted | self._trials.keys())

    async def _keep(self, digest: str) -> None:
        """Until the bundle loads, its runs wait."""
        pause = _RETRY_SECONDS
        while True:
            try:
                loaded = await asyncio.shield(self._shelf.load(digest))
                async with self._switching:
                    self._go_live(loaded)
                return
            except UserError as error:
                log.error("✗ The bundle %s does not load. %s", digest[:SHORT], error)
                with suppress(StoreError):
                    self._show_failure(digest, error)
            await asyncio.sleep(pause := min(2 * pause, _REVIEW_SECONDS))

    def _go_live(self, loaded: Loaded) -> None:
        if project := self._project_on(loaded.digest):
            files = [DagFile(self._shared, path, origin) for origin, path in loaded.files.items()]
            self._shared.commit(partial(forget_other_files, project=project, kept=loaded.files))
            self._live[loaded.digest] = files
            for file in files:
                file.load(loaded.environment.key)

    def _show_failure(self, digest: str, error: UserError) -> None:
        if project := self._project_on(digest):
            origin = Origin(project=project, file=PROJECT_FILE)
            parsed = ParsedFile(error=str(error))
            self._shared.commit(lambda batch: registry.register_file(batch, origin, parsed, ""))

    def _project_on(self, digest: str) -> str | None:
        """The one whose current bundle it is."""
        with self._shared.store.transaction() as tx:
            current = deployments.current(tx).values()
        return next((it.project for it in current if it.bundle == digest), None)

    def _stop_keeping(self, digests: Collection[str]) -> None:
        for digest in digests:
            if keeper := self._keepers.pop(digest, None):
                keeper.cancel()
            for file in self._live.pop(digest, ()):
                file.hold()

    def _forget_trials(self, is_due: Callable[[str, asyncio.Task[Trial]], bool]) -> None:
        for digest, task in list(self._trials.items()):
            if task.done() and is_due(digest, task):
                del self._trials[digest]
        self._tried_at = {digest: self._tried_at[digest] for digest in self._trials}

    def _files(self) -> Iterator[DagFile]:
        return (file for files in self._live.values() for file in files)

    def reparse(self, project: str, file: str) -> None:
        for each in self._files():
            if (each.origin.project, each.origin.file) == (project, file):
                each.refresh()


def _is_outdated(task: asyncio.Task[Trial], changed: Collection[Key]) -> bool:
    """One that failed may have done so for want of what has just been set."""
    if task.exception():
        return True
    reads = [file.reads for file in task.result().files.values()]
    return any(key.name in it.variables | it.connections for it in reads for key in changed)
