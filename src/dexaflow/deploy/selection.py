"""From what a command names to projects and their bundles."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from dexaflow.deploy.bundle import LOCK, Bundle
from dexaflow.deploy.contents import Contents
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.pod_templates import Workers
from dexaflow.workspace import BrokenProject, Project, find_workspace, layout
from dexaflow.workspace.config import WORKSPACE_FILE, Target
from dexaflow.workspace.problems import quoted, suggestion


class Candidate:
    """A project that may be deployed."""

    def __init__(self, contents: Contents, project: Project, target: Target | None) -> None:
        self.project = project
        self._workers = target.workers if target else Workers()
        self._contents = contents

    @cached_property
    def files(self) -> set[Path]:
        return self._contents.files_of(self.project)

    @cached_property
    def unlocked(self) -> Bundle:
        """Enough to tell whether its source is what a server has."""
        return Bundle.of(self._contents.workspace, self.project, self.files, self._workers)

    @property
    def commit(self) -> str | None:
        repository = self._contents.repository
        if not (repository and repository.head):
            return None
        return repository.head + ("-dirty" if self.is_touched_by(repository.uncommitted) else "")

    def bundle(self, on_progress: Callable[[str], None]) -> Bundle:
        unlocked = self.unlocked
        if not self.project.requirements:
            return unlocked.plus(LOCK, b"")
        from dexaflow.deploy.locking import locked_versions

        return unlocked.plus(LOCK, locked_versions(self.project, on_progress))

    def is_touched_by(self, changed: set[Path]) -> bool:
        workspace, project = self._contents.workspace, self.project
        gone = (path for path in changed if not path.exists())
        own = [top for top in (project.root, *project.included) if top != workspace.root]
        return (
            workspace.root / WORKSPACE_FILE in changed
            or not self.files.isdisjoint(changed)
            or any(self._contents.is_shared(p) or not {*own}.isdisjoint(p.parents) for p in gone)
        )


class Selection:
    """The projects of the workspace around a folder."""

    def __init__(self, folder: Path, target: Target | None = None) -> None:
        self._folder = folder
        self._target = target
        self.workspace = find_workspace(folder)
        self._contents = Contents(self.workspace)

    def everything(self) -> list[Candidate]:
        if not (projects := self.workspace.projects()):
            raise NotFoundError(
                f"There are no Dag files in {self.workspace.root}. `dexaflow new ID` makes one."
            )
        return [self._candidate(project) for project in projects]

    def here(self) -> Candidate:
        """The project around the folder, or the only one."""
        root = layout.project_root(self._folder.resolve(), self.workspace.root)
        if root != self.workspace.root:
            return self._at(root)
        if len(found := self.everything()) > 1:
            names = ", ".join(candidate.project.name for candidate in found)
            raise UserError(f"There are {len(found)} projects: {names}. Say which.")
        return found[0]

    def named(self, names: Sequence[str]) -> list[Candidate]:
        """Each is a project's name, a path inside one, or the id of one of its Dags."""
        roots = dict.fromkeys(self._root_of(name) for name in names)
        return [self._at(root) for root in roots]

    def changed_since(self, ref: str) -> list[Candidate]:
        if not (repository := self._contents.repository):
            raise UserError(
                f"--changed-since needs git, and {self.workspace.root} is in no repository."
            )
        changed = repository.changed_since(ref)
        return [candidate for candidate in self.everything() if candidate.is_touched_by(changed)]

    def _root_of(self, name: str) -> Path:
        top = self.workspace.root
        roots = {layout.project_name(root, top): root for root in self.workspace.project_roots()}
        if name in roots:
            return roots[name]
        path = self._folder / name
        if name and os.path.exists(path) and path.resolve().is_relative_to(top):  # noqa: PTH110 (long names)
            return layout.project_root(layout.existing(path), top)
        projects = self.workspace.projects()
        holders = [p for p in projects if isinstance(p, Project) and _seems_to_declare(p, name)]
        if len(holders) == 1:
            return holders[0].root
        if holders:
            names = " and ".join(project.name for project in holders)
            raise UserError(f"{quoted(name)} may be a Dag of {names}. Name the project.")
        known = [project.name for project in projects]
        fix = suggestion(name, known) if known else "Run this inside a workspace."
        raise NotFoundError(f"There is no project or Dag {quoted(name)} in {top}. {fix}")

    def _at(self, root: Path) -> Candidate:
        return self._candidate(self.workspace.project(root))

    def _candidate(self, project: Project | BrokenProject) -> Candidate:
        if isinstance(project, BrokenProject):
            raise project.error
        return Candidate(self._contents, project, self._target)


def _seems_to_declare(project: Project, dag_id: str) -> bool:
    """Importing would take seconds. An id is written as a string, or is a function's name."""
    name = re.escape(dag_id)
    written = re.compile(rf"""["']{name}["']|\bdef {name}\(""")
    return project.overrides.dag_id == dag_id or any(
        written.search(file.read_text(errors="replace")) for file in project.dag_files
    )
