"""Finds the user's tests, and runs each project's with pytest in that project's environment."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import uvloop
from msgspec import Struct, structs

from dexaflow.model.errors import UserError
from dexaflow.scheduler.standalone import Notify
from dexaflow.testing import levels
from dexaflow.testing.active_project import TESTS_FOLDER, place_of
from dexaflow.testing.levels import Level
from dexaflow.workspace import Project, Workspace
from dexaflow.workspace.discovery import walk
from dexaflow.workspace.environments import Environment, prepare_environment
from dexaflow.workspace.layout import DAGS_FOLDER

_NO_TESTS_COLLECTED = 5


class Suite(Struct, frozen=True):
    project: Project
    files: list[Path]
    members: Sequence[Project] = ()
    """For the workspace's own tests, the projects that they may import."""


def is_test_file(path: Path) -> bool:
    return path.suffix == ".py" and (path.name.startswith("test_") or path.stem.endswith("_test"))


def find_suites(workspace: Workspace, projects: Sequence[Project], within: Path) -> list[Suite]:
    """The tests within a path, and those that the workspace has for these projects."""
    roots = {project.root for project in projects}
    dag_files = {file for project in projects for file in project.dag_files}
    found: dict[Path, list[Path]] = {}
    for file in _test_files(workspace.root):
        # A Dag called test_something.py is a test only if it is named, or has tests in it.
        if file in dag_files and b"def test" not in file.read_bytes():
            continue
        root = place_of(file).root
        if file.is_relative_to(within) or (root in roots and not _holds_tests(within)):
            found.setdefault(root, []).append(file)
    suites = []
    for root in sorted(found, key=lambda root: (root == workspace.root, root)):
        everything = workspace.projects() if root == workspace.root else []
        members = [each for each in everything if isinstance(each, Project) and each.root != root]
        try:
            suites.append(Suite(workspace.project(root), found[root], members))
        except UserError:
            if root in roots or root == workspace.root:
                raise
    return suites


def run_suite(
    suite: Suite,
    wanted: Iterable[Level],
    arguments: Sequence[str],
    report: Path | None,
    notify: Notify,
) -> bool:
    """Whether it passed. pytest writes to our terminal, and its JUnit XML to `report`."""
    project, environment = suite.project, _environment(suite, notify)
    names_tests = any(is_test_file(Path(word.partition("::")[0])) for word in arguments)
    command = [
        *(str(environment.python), "-m", "pytest", "-p", levels.__name__),
        *(f"{levels.OPTION}={level}" for level in wanted),
        *([f"--junitxml={report}"] if report else []),
        *([] if names_tests else [os.path.relpath(file, project.root) for file in suite.files]),
        *arguments,
    ]
    # The plugin adds the project's `.env`. Our own secrets are left out.
    environ = {name: value for name, value in project.environ.items() if name in os.environ}
    done = subprocess.run(command, cwd=project.root, env=environment.activated(environ))
    return done.returncode in (0, _NO_TESTS_COLLECTED)


def _environment(suite: Suite, notify: Notify) -> Environment:
    needs = [*suite.project.requirements]
    needs += [line for member in suite.members for line in member.requirements]
    together = structs.replace(suite.project, requirements=tuple(dict.fromkeys(needs)))
    try:
        return uvloop.run(prepare_environment(together, notify))
    except UserError:
        if together.requirements == suite.project.requirements:
            raise
        notify(
            "warning: the projects' dependencies do not fit into one environment, so the "
            f"workspace's tests run without them. Tests in {TESTS_FOLDER}/NAME/ get those of "
            f"{DAGS_FOLDER}/NAME."
        )
        return uvloop.run(prepare_environment(suite.project, notify))


def _test_files(root: Path) -> list[Path]:
    files = walk(root, None, lambda folder: not folder.name.startswith("."))
    return [file for file in files if is_test_file(file)]


def _holds_tests(path: Path) -> bool:
    """Whether it picks some of a project's tests, and not some of its Dags."""
    inside = path.relative_to(place_of(path).workspace)
    return is_test_file(path) or TESTS_FOLDER in inside.parts
