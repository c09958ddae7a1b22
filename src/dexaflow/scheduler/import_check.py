"""Importing Dag files only to see whether they load, as `dexaflow validate --parse` does."""

import asyncio
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import uvloop

from dexaflow.model.codebase import Codebase, ParsedFile
from dexaflow.model.errors import UserError
from dexaflow.scheduler.projects import HOW_TO_DECLARE, origin_of, parse
from dexaflow.scheduler.standalone import Notify, standalone
from dexaflow.workspace import BrokenProject, Problem, Project, find_project, find_workspace
from dexaflow.workspace.codebase import codebase_of
from dexaflow.workspace.config import PROJECT_FILE
from dexaflow.workspace.environments import prepare_environment
from dexaflow.workspace.layout import existing
from dexaflow.workspace.problems import quoted, shown, suggestion


class ImportCheck(NamedTuple):
    parsed: dict[Path, ParsedFile]
    problems: list[Problem]


def import_problems(path: Path | None, notify: Notify) -> list[Problem]:
    """Of the Dag files within `path`, or else of the workspace around the working folder."""
    projects = find_workspace(path or Path.cwd()).projects(path and existing(path))
    return check_imports(projects, notify).problems


def check_imports(projects: list[Project | BrokenProject], notify: Notify) -> ImportCheck:
    return uvloop.run(_check(projects, notify))


async def _check(projects: list[Project | BrokenProject], notify: Notify) -> ImportCheck:
    problems = []
    ready: list[tuple[Project, Codebase]] = []
    for project in projects:
        try:
            if isinstance(project, BrokenProject):
                raise project.error
            ready.append(
                (project, codebase_of(project, await prepare_environment(project, notify)))
            )
        except UserError as error:
            problems.append(Problem(project.root, None, str(error)))
    parsed = await _parse_all(ready, notify) if ready else {}
    for file, result in parsed.items():
        if result.error:
            problems.append(Problem(file, result.error_line, f"does not load.\n{result.error}"))
        for warning in (warning for dag in result.dags for warning in dag.warnings):
            notify(f"warning: {Problem(file, None, warning)}")
    for project, _ in ready:
        for unused in _unused_overrides(project, parsed):
            notify(f"warning: {unused}")
    if not problems and not any(result.dags for result in parsed.values()):
        problems += [Problem(file, None, f"declares no Dag. {HOW_TO_DECLARE}") for file in parsed]
    return ImportCheck(parsed, [*problems, *_duplicates(parsed)])


async def _parse_all(
    ready: list[tuple[Project, Codebase]], notify: Notify
) -> dict[Path, ParsedFile]:
    """One agent serves them all, so that Airflow is imported once for each environment."""
    origins = {file: origin_of(project, file) for project, _ in ready for file in project.dag_files}
    with tempfile.TemporaryDirectory() as folder:
        async with standalone(ready[0][0], Path(folder), notify) as local:
            for _, codebase in ready:
                local.scheduler.serve(codebase)
            results = await asyncio.gather(*(parse(local.scheduler, o) for o in origins.values()))
    return dict(zip(origins, results, strict=True))


def _unused_overrides(project: Project, parsed: dict[Path, ParsedFile]) -> Iterator[Problem]:
    """With a `dag_id`, that Dag's own parse warns of them."""
    if project.overrides.dag_id or not project.overrides.tasks:
        return
    files = [parsed.get(file) for file in find_project(project.root).dag_files]
    if all(file and not file.error for file in files):
        dags = (dag for file in files if file for dag in file.dags)
        known = {task.task_id for dag in dags for task in dag.spec.tasks}
        for task_id in sorted(project.overrides.tasks.keys() - known):
            message = f"no Dag has the task {quoted(task_id)}. {suggestion(task_id, known)}"
            yield Problem(project.root / PROJECT_FILE, None, message)


def _duplicates(parsed: dict[Path, ParsedFile]) -> Iterator[Problem]:
    first: dict[str, Path] = {}
    for file, result in parsed.items():
        for dag_id in (dag.spec.dag_id for dag in result.dags):
            if first.setdefault(dag_id, file) != file:
                also = f"is also declared in {shown(first[dag_id])}"
                yield Problem(file, None, f"the Dag {quoted(dag_id)} {also}. Rename one of them.")
