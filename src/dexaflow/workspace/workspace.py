"""A workspace: the projects under one root, which share their state and their targets."""

from pathlib import Path

from msgspec import Struct, structs

from dexaflow.model.errors import UserError
from dexaflow.model.settings import Settings
from dexaflow.workspace import layout
from dexaflow.workspace.config import WORKSPACE_FILE, WorkspaceConfig
from dexaflow.workspace.environ import user_environ
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted, suggestion
from dexaflow.workspace.project import Project, check_project
from dexaflow.workspace.settings import load_settings
from dexaflow.workspace.typed_yaml import check_yaml


class BrokenProject(Struct, frozen=True):
    name: str
    root: Path
    error: UserError


class Workspace(Struct, frozen=True, kw_only=True):
    """Without a dexaflow.workspace.yaml, it is an Airflow repo, one project or a bare folder."""

    root: Path
    config: WorkspaceConfig
    settings: Settings
    ignored_settings: tuple[str, ...]

    def project(self, root: Path) -> Project:
        project, problems = check_project(root, self.root, self.config.defaults)
        if problems:
            raise InvalidFilesError(*problems)
        return project

    def project_roots(self) -> list[Path]:
        """Its own root comes last, for the Dag files that lie in no other project."""
        return [*layout.project_folders(self.root, self.settings), self.root]

    def projects(self, within: Path | None = None) -> list[Project | BrokenProject]:
        """Its projects as they are on disk now, or as much of them as lies `within` a path."""
        within = within or self.root
        if not within.exists():
            return []
        around = layout.project_root(within, self.root)
        projects: list[Project | BrokenProject] = []
        for root in self.project_roots():
            if root != around and not root.is_relative_to(within):
                continue
            try:
                project = self.project(root)
            except UserError as error:
                projects.append(BrokenProject(layout.project_name(root, self.root), root, error))
            else:
                project = _narrowed(project, within) if root == around else project
                if project.dag_files or root != self.root:
                    projects.append(project)
        return projects


def find_workspace(path: Path) -> Workspace:
    """The workspace around a file or folder."""
    return read_workspace(layout.workspace_root(layout.existing(path)))


def read_workspace(root: Path) -> Workspace:
    workspace, problems = check_workspace(root)
    if problems:
        raise InvalidFilesError(*problems)
    return workspace


def find_project(path: Path) -> Project:
    """The project around a file or folder, with only the Dag files that `path` covers.

    A file that is named counts as a Dag file, even if discovery would pass it over.
    """
    path = layout.existing(path)
    workspace = find_workspace(path)
    return _narrowed(workspace.project(layout.project_root(path, workspace.root)), path)


def _narrowed(project: Project, path: Path) -> Project:
    if path.is_dir():
        covered = tuple(file for file in project.dag_files if file.is_relative_to(path))
        return structs.replace(project, dag_files=covered or project.dag_files)
    if path.is_relative_to(project.dags_folder):
        return structs.replace(project, dag_files=(path,))
    sys_path = tuple(dict.fromkeys([path.parent, *project.sys_path]))
    return structs.replace(project, dag_files=(path,), dags_folder=path.parent, sys_path=sys_path)


def check_workspace(root: Path) -> tuple[Workspace, list[Problem]]:
    """The workspace in `root`, as far as its own files are right, and what is wrong in them."""
    config, problems = _check_config(root / WORKSPACE_FILE)
    try:
        loaded = load_settings([root], user_environ([root]))
    except InvalidFilesError as error:
        problems += error.problems
        loaded = load_settings([], {})
    workspace = Workspace(
        root=root, config=config, settings=loaded.settings, ignored_settings=loaded.ignored
    )
    return workspace, problems


def _check_config(file: Path) -> tuple[WorkspaceConfig, list[Problem]]:
    if not file.is_file():
        return WorkspaceConfig(), []
    document, problems = check_yaml(file, WorkspaceConfig)
    default, targets = document.value.default_target, document.value.targets
    if default and ("targets", default) not in document.lines:
        fix = suggestion(default, targets) if targets else 'Add it under "targets".'
        message = f"there is no target {quoted(default)}. {fix}"
        problems.append(Problem(file, document.lines["default_target",], message))
    return document.value, problems
