"""One project as it changes: its environment, its codebase and its Dag files."""

import asyncio
from collections.abc import Collection
from pathlib import Path

from dexaflow.model.codebase import Codebase
from dexaflow.model.dag import Origin
from dexaflow.model.errors import UserError
from dexaflow.scheduler.catalog.context import LoadContext, is_pending, log
from dexaflow.scheduler.catalog.dag_file import DagFile
from dexaflow.scheduler.catalog.failure import Failure
from dexaflow.scheduler.projects import origin_of
from dexaflow.workspace import BrokenProject, Project
from dexaflow.workspace.codebase import codebase_of
from dexaflow.workspace.config import PROJECT_FILE
from dexaflow.workspace.environments import Environment, prepare_environment

PACKAGING_SUFFIXES = (".txt", ".in", ".toml", ".cfg", ".yaml", ".whl", ".gz")


class LiveProject:
    def __init__(self, context: LoadContext, name: str, root: Path) -> None:
        self.root = root
        self.files: dict[Origin, DagFile] = {}
        self.failure = Failure(context, name)
        self._context = context
        self._name = name
        self._project: Project | None = None
        self._environment: Environment | None = None
        self._codebase: Codebase | None = None
        self._preparing: asyncio.Task[None] | None = None

    @property
    def is_preparing(self) -> bool:
        return is_pending(self._preparing)

    @property
    def installs(self) -> bool:
        """Whether other files may decide what its environment holds."""
        return self._project is None or bool(self._project.requirements)

    def update(self, project: Project | BrokenProject, changed: Collection[Path]) -> None:
        before, self.root = self._project, project.root
        if isinstance(project, BrokenProject):
            self._project = None
            self._stop_preparing()
            self._fail(project.error, project.root / PROJECT_FILE)
            return
        self._project = project
        same_needs = before is not None and _needs(before) == _needs(project)
        install_failed = same_needs and self.failure and not self.is_preparing
        if install_failed and not _may_mend_install(project, changed):
            return
        # At once, so that an id is free by the time that its new file has been parsed.
        self._set_files({origin_of(project, path): path for path in project.dag_files})
        if not same_needs:
            self._stop_preparing()
            for file in self.files.values():
                file.hold()
        if not self.is_preparing:
            self._preparing = self._context.start(self._prepare(project))

    def remove(self) -> None:
        self._stop_preparing()
        self._set_files({})
        self.failure.clear()
        self._context.scheduler.withdraw(self._name)

    async def _prepare(self, project: Project) -> None:
        """This is quick unless there is something to install."""
        try:
            environment = await prepare_environment(project, self._show_progress)
        except UserError as error:
            lines = project.requirements
            self._fail(error, lines[0].file if lines else project.root / PROJECT_FILE)
            return
        if environment != self._environment:
            for warning in environment.warnings:
                log.warning("%s", warning)
        self._environment = environment
        self.failure.clear()
        # Its files may have changed during a long install.
        self._serve(self._project or project, environment)

    def _serve(self, project: Project, environment: Environment) -> None:
        codebase = codebase_of(project, environment)
        if is_new := codebase != self._codebase:
            self._codebase = codebase
            self._context.scheduler.serve(codebase)
        for file in self.files.values():
            if is_new or file.is_held:
                file.load(environment.key)

    def _fail(self, error: UserError, file: Path) -> None:
        """The last good codebase is still served, so that runs under way can finish."""
        self._set_files({})
        self.failure.set(error, file)

    def _set_files(self, paths: dict[Origin, Path]) -> None:
        for origin, file in list(self.files.items()):
            if paths.get(origin) != file.path:
                self.files.pop(origin).remove()
        for origin, path in paths.items():
            if origin not in self.files:
                self.files[origin] = DagFile(self._context, path, origin)

    def _stop_preparing(self) -> None:
        if self._preparing:
            self._preparing.cancel()
        self._preparing = None

    def _show_progress(self, line: str) -> None:
        log.info("%s: %s", self._name, line)


def _needs(project: Project) -> object:
    """While this stays the same, an install that is under way is the right one."""
    return project.python_version, [line.text for line in project.requirements], project.environ


def _may_mend_install(project: Project, changed: Collection[Path]) -> bool:
    """Saving a Dag file counts, so that there is a way to try again once the network is back."""
    folders = {project.root, *(line.file.parent for line in project.requirements)}
    return any(
        path in project.dag_files
        or (path.suffix in PACKAGING_SUFFIXES and not folders.isdisjoint(path.parents))
        for path in changed
    )
