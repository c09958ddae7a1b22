"""Gives this process what a project's own processes have: its import path, `.env` and settings.

The process is in one project at a time, since two of them may each have a `dag.py` or a `.env`.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import UserError
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.airflow_home import home_variables
from dexaflow.runtime.inline import secrets
from dexaflow.workspace import Project, layout
from dexaflow.workspace.config import ASTRO_SETTINGS_FILE, PROJECT_FILE, WORKSPACE_FILE
from dexaflow.workspace.workspace import read_workspace

TESTS_FOLDER = "tests"


class Place(NamedTuple):
    workspace: Path
    root: Path

    @property
    def is_bare(self) -> bool:
        """Nothing marks it as a project, so it may be as large as a home folder."""
        if self.root in (Path.home(), Path(tempfile.gettempdir()).resolve()):
            return not (self.root / WORKSPACE_FILE).exists()
        signs = (layout.DAGS_FOLDER, PROJECT_FILE, WORKSPACE_FILE)
        return not any((self.workspace / sign).exists() for sign in signs)


class _Active(NamedTuple):
    place: Place
    codebase: Codebase
    undo: ExitStack


_active: _Active | None = None
_codebases: dict[Place, Codebase] = {}
_displaced: dict[Path, dict[str, ModuleType]] = {}
"""The modules that a namesake has displaced, by the file or package that they came from."""


def place_of(path: Path) -> Place:
    """A workspace's `tests/NAME/` and `tests/test_NAME.py` belong to its project `dags/NAME`."""
    path = layout.existing(path)
    workspace = layout.workspace_root(path)
    if workspace / TESTS_FOLDER in path.parents:
        name = path.relative_to(workspace).parts[1].removesuffix(".py").removeprefix("test_")
        path = workspace / layout.DAGS_FOLDER / name
    return Place(workspace, layout.project_root(path, workspace))


def current() -> Place:
    return _active.place if _active else place_of(Path.cwd())


def activate(path: Path) -> None:
    """The project around this path, if there is one, until another is activated."""
    with suppress(UserError):  # `dag.test()` and `DagBag` meet it again, and report it.
        if path.exists() and not (place := place_of(path)).is_bare:
            _switch_to(place)


@contextmanager
def activated(path: Path) -> Iterator[Codebase]:
    """Code in a bare folder, or with no file, counts as that of the present project."""
    previous = _active and _active.place
    place = place_of(path) if os.path.exists(path) else current()  # noqa: PTH110 (long names)
    try:
        _switch_to(previous if previous and place.is_bare else place)
        assert _active
        yield _active.codebase
    finally:
        _switch_to(previous or None)


def _switch_to(place: Place | None) -> None:
    global _active
    if not _active or _active.place != place:
        if _active:
            _active.undo.close()
            _active = None
        if place:
            # Only now is the environment free of the last project's variables.
            if place not in _codebases:
                _codebases[place] = _describe(place)
            _active = _Active(place, _codebases[place], _enter(place, _codebases[place]))
    if _active and "airflow.settings" in sys.modules:
        plugins = _active.codebase.plugins_folder or str(_active.place.root / "plugins")
        sdk_patches.point_at(_active.codebase.dags_folder, plugins)


def _describe(place: Place) -> Codebase:
    if place.is_bare:
        root, environ = str(place.root), {"AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
        return Codebase(
            key=place.root.name, python=sys.executable, root=root, dags_folder=root, environ=environ
        )
    workspace = read_workspace(place.workspace)
    project = workspace.project(place.root)
    # The workspace's own tests may import from any of its projects.
    others = workspace.project_roots() if place.root == place.workspace else []
    _read_astro_settings(project)
    environ = dict(project.environ)
    if "AIRFLOW_HOME" not in os.environ:
        environ |= home_variables(str(project.root))
    return Codebase(
        key=project.name,
        python=sys.executable,
        root=str(project.root),
        dags_folder=str(project.dags_folder),
        plugins_folder=str(project.plugins_folder) if project.plugins_folder else None,
        sys_path=tuple(map(str, dict.fromkeys([*project.sys_path, *others]))),
        environ={name: value for name, value in environ.items() if name not in os.environ},
        overrides=project.overrides,
    )


def _read_astro_settings(project: Project) -> None:
    if (project.workspace_root / ASTRO_SETTINGS_FILE).is_file():
        from dexaflow.workspace.astro import read_airflow_settings

        astro = read_airflow_settings(project.workspace_root)
        for variable in astro.variables:
            secrets.variables.setdefault(variable.key, variable)
        for connection in astro.connections:
            secrets.connections.setdefault(connection.conn_id, connection)


def _enter(place: Place, codebase: Codebase) -> ExitStack:
    undo = ExitStack()
    for name, value in codebase.environ.items():
        if name not in os.environ:
            os.environ[name] = value
            undo.callback(_unset, name, value)
    if place.root != place.workspace:
        _swap_modules_for(place)
    for folder in codebase.sys_path:
        if folder not in sys.path:
            sys.path.append(folder)
            undo.callback(_leave_path, folder)
    return undo


def _swap_modules_for(place: Place) -> None:
    """Its modules take the place of other projects' modules of the same names."""
    for entry in place.root.iterdir():
        name = entry.name.removesuffix(".py")
        source = _source_of(sys.modules.get(name))
        if source and _is_in_other_project(source, place):
            names = [each for each in sys.modules if each.partition(".")[0] == name]
            _displaced[source] = {each: sys.modules.pop(each) for each in names}
        if name not in sys.modules:
            sys.modules.update(_displaced.pop(entry, {}))
    # pytest puts each test's folder first on the path, and leaves it there.
    for folder in map(Path, sys.path[:]):
        if _is_in_other_project(folder, place):
            _leave_path(str(folder))


def _is_in_other_project(path: Path, place: Place) -> bool:
    return layout.project_root(path, place.workspace) not in (place.workspace, place.root)


def _source_of(module: ModuleType | None) -> Path | None:
    spec = getattr(module, "__spec__", None)
    source = spec and next(iter(spec.submodule_search_locations or [spec.origin]), None)
    return Path(source) if source else None


def _unset(name: str, value: str) -> None:
    if os.environ.get(name) == value:
        del os.environ[name]


def _leave_path(folder: str) -> None:
    with suppress(ValueError):
        sys.path.remove(folder)
