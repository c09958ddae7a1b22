"""Checks a workspace's files without running any of them."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexaflow.model.errors import NotFoundError
from dexaflow.workspace import layout
from dexaflow.workspace.config import ASTRO_SETTINGS_FILE, DAG_FILE, PROJECT_FILE
from dexaflow.workspace.discovery import walk
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted, shown
from dexaflow.workspace.project import Project, check_project
from dexaflow.workspace.workspace import Workspace, check_workspace

_DECLARATION = re.compile(rb"^(with DAG\(|\w+ = DAG\(|@dag\b)", re.MULTILINE)


class Report(Struct):
    projects: list[Project] = []
    errors: list[Problem] = []
    warnings: list[Problem] = []


def validate(path: Path | None) -> Report:
    """Checks the projects under or around `path`, and the files of their workspace.

    Without a path, checks the whole workspace around the working folder.
    """
    path = layout.existing(path) if path else layout.workspace_root(Path.cwd())
    workspace, problems = check_workspace(layout.workspace_root(path))
    report = Report(errors=problems + _astro_problems(workspace.root))
    roots = workspace.project_roots()
    chosen = [root for root in roots if root.is_relative_to(path)]
    for root in dict.fromkeys([*chosen, layout.project_root(path, workspace.root)]):
        try:
            _check(root, workspace, path, roots, report)
        except InvalidFilesError as error:
            report.errors += error.problems
    # All projects of a workspace report a fault in a file that they share.
    report.errors = list(dict.fromkeys([*report.errors, *_repeated_ids(report.projects)]))
    report.warnings = list(dict.fromkeys(report.warnings))
    if not report.projects and not report.errors:
        raise NotFoundError(f"There is no Dag in {path}. `dexaflow new ID` makes one.")
    return report


def _check(root: Path, workspace: Workspace, path: Path, roots: list[Path], report: Report) -> None:
    project, problems = check_project(root, workspace.root, workspace.config.defaults)
    report.errors += problems
    if project.dag_files or (path.suffix == ".py" and path.is_file()):
        report.projects.append(project)
    elif root != workspace.root or (len(roots) == 1 and (root / PROJECT_FILE).is_file()):
        report.errors.append(Problem(root, None, f"there is no {DAG_FILE} and no other Dag file."))

    files = _python_files(project, path, roots)
    report.warnings += _passed_over(project, files)
    syntax = [problem for file in files if (problem := _syntax_problem(file))]
    wanted = tuple(map(int, (project.python_version or "0").split(".")[:2]))
    if wanted > sys.version_info[:2]:
        note = f" Python {project.python_version} may accept this, but an older one checked it."
        report.warnings += [Problem(p.file, p.line, p.message + note) for p in syntax]
    else:
        report.errors += syntax

    if project.requirements:
        from dexaflow.workspace.install_plan import plan_install

        report.warnings += plan_install(project.requirements).warnings


def _python_files(project: Project, path: Path, roots: list[Path]) -> list[Path]:
    if path.suffix == ".py" and path.is_file():
        return [path]
    top = path if path.is_dir() and path.is_relative_to(project.root) else project.root
    files = {*walk(top, project.settings, lambda folder: folder not in roots)}
    files |= {file for file in project.dag_files if file.is_relative_to(top)}
    return sorted(file for file in files if file.suffix == ".py")


def _passed_over(project: Project, files: list[Path]) -> Iterator[Problem]:
    """Files beside a project's one Dag file that declare a Dag, and that it does not name."""
    main = project.root / DAG_FILE
    if project.dag_files != (main,):
        return
    with suppress(OSError):  # The check of its syntax says so.
        source = main.read_bytes()
        for file in files:
            is_beside = file.parent == project.root and not file.name.startswith("test_")
            is_unnamed = file != main and os.fsencode(file.stem) not in source
            if is_beside and is_unnamed and _DECLARATION.search(file.read_bytes()):
                message = f"it is not loaded. Import its Dag in {DAG_FILE}, or give it a project."
                yield Problem(file, None, message)


def _syntax_problem(file: Path) -> Problem | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(file.read_bytes(), file, "exec", dont_inherit=True)
    except SyntaxError as error:
        return Problem(file, error.lineno, f"{type(error).__name__}: {error.msg}.")
    except (ValueError, RecursionError, MemoryError) as error:
        return Problem(
            file, None, f"Python cannot compile this: {str(error) or 'it nests too deep'}."
        )
    except OSError as error:
        return Problem(file, None, f"cannot be read: {error.strerror}.")
    return None


def _astro_problems(root: Path) -> list[Problem]:
    if (root / ASTRO_SETTINGS_FILE).is_file():
        from dexaflow.workspace.astro import read_airflow_settings

        try:
            read_airflow_settings(root)
        except InvalidFilesError as error:
            return list(error.problems)
    return []


def _repeated_ids(projects: list[Project]) -> Iterator[Problem]:
    first: dict[str, Path] = {}
    for project in projects:
        dag_id, file = project.config.dag_id, project.root / PROJECT_FILE
        if dag_id and first.setdefault(dag_id, file) != file:
            also = f"is also in {shown(first[dag_id])}"
            yield Problem(file, None, f"the dag_id {quoted(dag_id)} {also}. Rename one of them.")
