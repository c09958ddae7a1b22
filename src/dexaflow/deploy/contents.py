"""The files that travel in a project's bundle."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from dexaflow.deploy.git import Repository
from dexaflow.model.errors import UserError
from dexaflow.workspace import Project, Workspace
from dexaflow.workspace.config import ASTRO_SETTINGS_FILE, PROJECT_FILE, WORKSPACE_FILE
from dexaflow.workspace.discovery import IGNORE_FILE, is_tool_folder, walk
from dexaflow.workspace.exports import exported_files
from dexaflow.workspace.fingerprint import ignore_patterns
from dexaflow.workspace.problems import read_text, shown

BUNDLE_SUFFIX = ".dexaflow"

_SECRETS = re.compile(rf"\.env(rc|[._-].*)?|.*\.env|\.git|{re.escape(ASTRO_SETTINGS_FILE)}")
# What an Airflow leaves in a repo that is its AIRFLOW_HOME.
_AIRFLOW_STATE = (
    *("/airflow.db*", "/logs/**/*.log"),
    *("/simple_auth_manager_passwords.json.generated", "/standalone_admin_password.txt"),
)
# At the top of a workspace, these are about its projects, and no part of any.
_NOT_SHARED = re.compile(r"\..*|tests|docs|.*\.(md|rst)")


class Contents:
    """Of the projects of one workspace, as they are now."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.repository = Repository.around(workspace.root)
        self._rules_in = cache(_gitignore_in)

    def files_of(self, project: Project) -> set[Path]:
        """Its own, those that the workspace shares, and those that it names."""
        excluded = ignore_patterns([*_AIRFLOW_STATE, *project.config.exclude_paths])

        def is_kept(path: Path, ending: str = "") -> bool:
            base = project.root if path.is_relative_to(project.root) else self.workspace.root
            name = path.relative_to(base) if path.is_relative_to(base) else path.name
            return not excluded.match_file(f"{name}{ending}")

        named = [*project.included, *_named_by_requirements(project)]
        files = {file for top in named for file in self._below(top)}
        files.update(self._below(project.root))
        if project.root != self.workspace.root:
            files.update(self._shared)
        # How the project is declared decides how the server finds it, whoever ignores the file.
        files = set(filter(is_kept, files)) | {*filter(Path.is_file, [project.root / PROJECT_FILE])}
        exported = exported_files() - {path.resolve() for path in _listed(project)}
        files = {file for file in files if not exported or file.resolve() not in exported}
        allowed = [folder.resolve() for folder in (self.workspace.root, project.root, *named)]
        return {file for file in files if _may_travel(file, allowed)}

    def is_shared(self, path: Path) -> bool:
        """Whether a file there, which need not exist, would travel with every project."""
        root = self.workspace.root
        if not path.is_relative_to(root) or not self._other_projects.isdisjoint(path.parents):
            return False
        top = path.relative_to(root).parts[0]
        return top == IGNORE_FILE or not _NOT_SHARED.fullmatch(top)

    @cached_property
    def _shared(self) -> list[Path]:
        return list(filter(self.is_shared, self._below(self.workspace.root)))

    @cached_property
    def _other_projects(self) -> set[Path]:
        return set(self.workspace.project_roots()) - {self.workspace.root}

    def _below(self, top: Path) -> Iterator[Path]:
        """What is named is taken, even if git ignores it."""

        def enter(folder: Path) -> bool:
            is_other = folder in self._other_projects or (folder / WORKSPACE_FILE).is_file()
            return not is_other and not self._is_ignored(folder, "/")

        if top.is_file():
            yield top
        else:
            yield from (file for file in walk(top, None, enter) if not self._is_ignored(file))

    def _is_ignored(self, path: Path, ending: str = "") -> bool:
        if self.repository and path.is_relative_to(self.workspace.root):
            return path in self.repository.ignored
        # With no repository, as in an exported copy, .gitignore files still say what is meant.
        for folder in path.parents:
            verdict = self._rules_in(folder).check_file(f"{path.relative_to(folder)}{ending}")
            if verdict.include is not None or folder == self.workspace.root:
                return bool(verdict.include)
        return False


def _listed(project: Project) -> list[Path]:
    return [project.root / path for path in project.config.include_paths]


def _gitignore_in(folder: Path) -> GitIgnoreSpec:
    file = folder / ".gitignore"
    return ignore_patterns(read_text(file).split("\n") if file.is_file() else [])


def _named_by_requirements(project: Project) -> list[Path]:
    if not project.requirements:
        return []
    from dexaflow.workspace.install_plan import plan_install

    plan = plan_install(project.requirements)
    packages = (package.path for package in plan.local_packages)
    return [project.requirements[0].file, *plan.files, *packages]


def _may_travel(file: Path, allowed: list[Path]) -> bool:
    """A link travels as the file that it leads to, so it must not lead to what is not meant to."""
    real = file.resolve()
    if file.suffix in (BUNDLE_SUFFIX, ".pyc") or any(
        _SECRETS.fullmatch(f.name) for f in (file, real)
    ):
        return False
    if real == file:
        return True
    if not (inside := next((top for top in allowed if real.is_relative_to(top)), None)):
        raise UserError(
            f"{shown(file)} is a link to {real}, which is outside the workspace. In "
            f"{PROJECT_FILE}, name that under include_paths, or the link under exclude_paths."
        )
    return not any(is_tool_folder(folder) for folder in real.parents if inside in folder.parents)
