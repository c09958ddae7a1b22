"""Tells from the folders alone where a workspace and each of its projects begin."""

import tempfile
from pathlib import Path

from dexaflow.model.errors import NotFoundError
from dexaflow.model.settings import Settings
from dexaflow.workspace.config import DAG_FILE, PROJECT_FILE, WORKSPACE_FILE
from dexaflow.workspace.discovery import walk

DAGS_FOLDER = "dags"
# Beside `dags/`, these hold what Dags use. A `dag.py` in them makes no project.
_SUPPORT_FOLDERS = frozenset({"include", "plugins", "config", "tests"})


def existing(path: Path) -> Path:
    """The absolute path. A linked file stays where its link lies, as it does for Airflow."""
    if not path.exists():
        raise NotFoundError(f"There is no file or folder {path}.")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def workspace_root(path: Path) -> Path:
    """The declared workspace around `path`; else its Airflow repo, its project or its folder."""
    folder = path if path.is_dir() else path.parent
    upward = [folder, *folder.parents]
    for candidate in upward:
        if (candidate / WORKSPACE_FILE).is_file():
            return candidate
    project = None
    for candidate in upward:
        if project is None and (candidate / PROJECT_FILE).is_file():
            project = candidate
        if candidate in (folder, project) and _is_repo(candidate):
            return candidate
        if (candidate / ".git").exists():
            break
        if candidate.name in {DAGS_FOLDER, *_SUPPORT_FOLDERS} and _is_repo(candidate.parent):
            return candidate.parent
    return project or folder


def project_root(path: Path, workspace: Path) -> Path:
    """The outermost project around `path`. The workspace's own root holds all that is left."""
    downward = [f for f in (*reversed(path.parents), path) if workspace in f.parents]
    return next((folder for folder in downward if _is_project(folder, workspace)), workspace)


def project_folders(workspace: Path, settings: Settings) -> list[Path]:
    """The projects below the workspace's root."""
    found = []

    def enter(folder: Path) -> bool:
        if folder.name.startswith(".") or (folder / WORKSPACE_FILE).is_file():
            return False
        if _is_project(folder, workspace):
            found.append(folder)
            return False
        return True

    # An Airflow repo may keep gigabytes of data beside its Dags.
    plain_repo = _is_repo(workspace) and not (workspace / WORKSPACE_FILE).is_file()
    for _ in walk(workspace / DAGS_FOLDER if plain_repo else workspace, settings, enter):
        pass
    return found


def project_name(root: Path, workspace: Path) -> str:
    """Unique in the workspace, and the same for as long as the folder stays where it is."""
    if root == workspace:
        name = root.name
        namesakes = [workspace / name, workspace / DAGS_FOLDER / name]
        return f"{name}.root" if any(_is_project(f, workspace) for f in namesakes) else name
    parts = root.relative_to(workspace).parts
    short = parts[1:] if parts[0] == DAGS_FOLDER else ()
    if short and not _is_project(workspace.joinpath(*short), workspace):
        parts = short
    return ".".join(parts)


def _is_project(folder: Path, workspace: Path) -> bool:
    if (folder / PROJECT_FILE).is_file():
        return True
    top = folder.relative_to(workspace).parts[0]
    declared = (workspace / WORKSPACE_FILE).is_file()
    if top in _SUPPORT_FOLDERS or (workspace / DAG_FILE).is_file():
        return False
    if _is_repo(workspace) and not declared:
        return False  # an Airflow repo is one project, whatever its files are called
    return (folder / DAG_FILE).is_file() or (top != DAGS_FOLDER and _is_repo(folder))


def _is_repo(folder: Path) -> bool:
    """A `dags` folder in the home folder does not make a repo of all that is in there."""
    if not (folder / DAGS_FOLDER).is_dir():
        return False
    return folder not in (Path.home(), Path(folder.anchor), Path(tempfile.gettempdir()).resolve())
