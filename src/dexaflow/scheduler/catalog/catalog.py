"""From changes on disk and in the store to the projects and files that they affect."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from dexaflow.model.commands import SetPool
from dexaflow.model.dag import Origin
from dexaflow.model.errors import UserError
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.catalog import registry
from dexaflow.scheduler.catalog.context import LoadContext, is_pending, log
from dexaflow.scheduler.catalog.dag_file import DagFile
from dexaflow.scheduler.catalog.failure import Failure
from dexaflow.scheduler.catalog.live_project import PACKAGING_SUFFIXES, LiveProject
from dexaflow.scheduler.catalog.reloading import Reloader, watch_files
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.projects import origin_of
from dexaflow.store import Store
from dexaflow.workspace import BrokenProject, Problem, Project, Workspace
from dexaflow.workspace.astro import AstroSettings, read_airflow_settings
from dexaflow.workspace.config import ASTRO_SETTINGS_FILE, WORKSPACE_FILE
from dexaflow.workspace.discovery import IGNORE_FILE
from dexaflow.workspace.requirements import REQUIREMENTS_FILE
from dexaflow.workspace.workspace import read_workspace

_PATIENCE_SECONDS = 10
_SHAPING_SUFFIXES = (".py", ".zip", ".yaml")
_SHAPING_NAMES = (".env", "airflow.cfg", IGNORE_FILE, REQUIREMENTS_FILE, "plugins", "config")


class LoadResult(Struct, frozen=True):
    """How loading went, for the Dags that depend on one file."""

    dag_ids: list[str]
    problems: list[Problem]


class Catalog:
    """It belongs to the scheduler's loop."""

    def __init__(self, scheduler: Scheduler, store: Store, workspace: Workspace, scope: Path):
        """Only the Dags within `scope` are loaded."""
        self._scope = scope
        self._context = LoadContext(scheduler, store, workspace.root)
        self._reloader = Reloader(self._context, self._files)
        self._settings = workspace.settings
        self._projects: dict[str, LiveProject] = {}
        self._failure = Failure(self._context, workspace.root.name)
        self._astro = AstroSettings()
        self._ignored_settings: set[str] = set()
        self._has_scanned = False
        self._unscanned: set[Path] = set()
        self._scanning: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Projects begin to load at once."""
        async with self._reloader.running(self._settings.min_file_process_interval):
            self._context.start(watch_files(self._context.root, self.notice, self._load_all))
            yield

    async def loaded(self) -> None:
        """Returns once every file has given its Dags or its error."""
        reminder = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._name_the_slow)
        await self._context.until(
            lambda: (
                self._scanning is not None
                and self._scanning.done()
                and not any(project.is_preparing for project in self._projects.values())
                and not self._never_parsed()
            )
        )
        reminder.cancel()
        await self._context.commit(lambda _: None)  # behind those that nobody waited for
        self._context.has_loaded = True

    @property
    def is_empty(self) -> bool:
        return not self._projects

    @property
    def revision(self) -> str:
        """It changes when Dags or import errors do. Any thread may read it."""
        return self._context.revision.hex

    def reparse(self, project: str, file: str) -> None:
        origin = Origin(project=project, file=file)
        self.notice({each.path for each in self._files() if each.origin == origin})

    def notice(self, paths: Collection[Path]) -> None:
        """These have changed. The watcher says so too, a moment later."""
        dag_files = {file.path for file in self._files()}
        others = [path for path in paths if path not in dag_files or not path.exists()]
        if is_pending(self._scanning) or any(map(self._may_shape_workspace, others)):
            self._scan_soon(paths)
        else:
            self._reloader.notice(paths)

    async def result_of(self, path: Path) -> LoadResult:
        """Waits until all that has been noticed of this file has taken effect."""

        def around() -> list[LiveProject]:
            projects = [p for p in self._projects.values() if path.is_relative_to(p.root)]
            return sorted(projects, key=lambda project: len(project.root.parts))[-1:]

        def affected() -> list[DagFile]:
            own = [file for file in self._files() if file.reads(path)]
            return own or [file for project in around() for file in project.files.values()]

        await self._context.until(
            lambda: (
                not is_pending(self._scanning)
                and not any(project.is_preparing for project in around())
                and not any(file.is_busy for file in affected())
            )
        )
        problems = [*self._failure.problems, *(p for a in around() for p in a.failure.problems)]
        problems += [
            Problem(file.path, file.result.error_line, file.result.error)
            for file in affected()
            if file.result.error
        ]
        return LoadResult([dag_id for f in affected() for dag_id in f.result.dag_ids], problems)

    async def failing(self) -> set[Path]:
        failures = [self._failure, *(project.failure for project in self._projects.values())]
        broken = {file.path for file in self._files() if file.result.error}
        return broken | {
            problem.file for failure in failures for problem in failure.problems if problem.file
        }

    def _files(self) -> Iterator[DagFile]:
        for project in self._projects.values():
            yield from project.files.values()

    def _never_parsed(self) -> list[DagFile]:
        return [file for file in self._files() if file.is_busy and not file.parsed_at]

    def _name_the_slow(self) -> None:
        if files := self._never_parsed():
            more = f" and {len(files) - 1} more" if len(files) > 1 else ""
            log.info("Still loading %s%s", self._context.shown(files[0].path), more)

    def _may_shape_workspace(self, path: Path) -> bool:
        """Or else it is data, such as tasks write, and cannot change what the projects are."""
        projects = self._projects.values()
        if path.suffix.lower() in _SHAPING_SUFFIXES or path.name in _SHAPING_NAMES or path.is_dir():
            return True
        if path.suffix in PACKAGING_SUFFIXES and any(project.installs for project in projects):
            return True
        held = (*(project.root for project in projects), *(file.path for file in self._files()))
        return not path.exists() and any(each.is_relative_to(path) for each in held)

    def _load_all(self) -> None:
        self._scan_soon({self._context.root})
        for file in self._files():
            file.refresh()

    def _scan_soon(self, paths: Collection[Path]) -> None:
        self._unscanned.update(paths)
        if not is_pending(self._scanning):
            self._scanning = self._context.start(self._scan())

    async def _scan(self) -> None:
        """While one of the workspace's own files is wrong, all stays as it was."""
        root = self._context.root
        while self._unscanned:
            changed, self._unscanned = self._unscanned, set()
            try:
                workspace = await asyncio.to_thread(read_workspace, root)
                self._update(await asyncio.to_thread(workspace.projects, self._scope), changed)
                self._warn_of_settings(workspace)
                self._load_astro(await asyncio.to_thread(read_airflow_settings, root))
            except UserError as error:
                self._failure.set(error, root / WORKSPACE_FILE)
            else:
                self._failure.clear()
            self._reloader.notice(changed)

    def _update(self, found: list[Project | BrokenProject], changed: Collection[Path]) -> None:
        for name in self._projects.keys() - {project.name for project in found}:
            self._projects.pop(name).remove()
            log.info("Removed %s. Its history stays.", name)
        if not self._has_scanned:
            # First of all, since a file that moved while nothing ran must not find its ids taken.
            self._has_scanned = True
            whole = [project for project in found if isinstance(project, Project)]
            kept = {origin_of(project, path) for project in whole for path in project.dag_files}
            self._context.commit(partial(registry.forget_all_but, kept=kept))
        for project in found:
            if project.name not in self._projects:
                self._projects[project.name] = LiveProject(
                    self._context, project.name, project.root
                )
            self._projects[project.name].update(project, changed)

    def _warn_of_settings(self, workspace: Workspace) -> None:
        if ignored := sorted(set(workspace.ignored_settings) - self._ignored_settings):
            log.warning("These Airflow settings have no effect here: %s", ", ".join(ignored))
            self._ignored_settings.update(ignored)
        if workspace.settings != self._settings:
            log.warning(
                "Airflow's settings have changed. The scheduler takes them at its next start."
            )
            self._settings = workspace.settings

    def _load_astro(self, settings: AstroSettings) -> None:
        def apply(batch: Batch) -> None:
            batch.change_secrets(settings.secrets())
            for pool in settings.pools:
                batch.command(SetPool(pool))

        if settings != self._astro:
            self._astro = settings
            self._context.commit(apply)
            log.info("Loaded %s", ASTRO_SETTINGS_FILE)
