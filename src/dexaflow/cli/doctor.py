"""`dexaflow doctor`."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from enum import StrEnum
from functools import partial
from pathlib import Path

import typer
from msgspec import Struct

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, print_result
from dexaflow.client import connect_if_running
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.workspace import dexaflow_home, find_workspace

app = typer.Typer()

_LEAST_FREE_BYTES = 1 << 30


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    ERROR = "error"


class Finding(Struct):
    check: str
    level: Level
    message: str


Check = Iterator[tuple[Level, str]]

_MARKS = {Level.OK: "✓", Level.WARNING: "!", Level.ERROR: "✗"}


@app.command(epilog="Example: dexaflow doctor --target prod")
def doctor(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Check the installation, the workspace and its Lite, or a target. Exits 1 on an error."""
    checks: dict[str, Callable[[], Check]] = {"installation": _installation, "state": _state}
    if not target:
        checks["workspace"] = _workspace
    checks["server"] = partial(_server, target)
    findings = []
    for name, check in checks.items():
        try:
            for level, message in check():
                findings.append(Finding(name, level, message))
        except UserError as error:
            findings.append(Finding(name, Level.ERROR, str(error)))
    lines = (f"{_MARKS[it.level]} {it.check}: {it.message}" for it in findings)
    print_result(output, findings, "\n".join(lines))
    raise typer.Exit(int(any(finding.level is Level.ERROR for finding in findings)))


def _installation() -> Check:
    from importlib import metadata

    from packaging.requirements import Requirement

    ours = metadata.distribution("dexaflow-py")
    yield Level.OK, f"Dexaflow {ours.version} on Python {sys.version.split()[0]}"
    for needed in map(Requirement, ours.requires or ()):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        found = next(iter(metadata.distributions(name=needed.name)), None)
        if not (found and needed.specifier.contains(found.version, prereleases=True)):
            has = found.version if found else "none"
            yield Level.ERROR, f"It needs {needed}, and has {has}. Install Dexaflow again."
    if sys.platform != "linux":
        yield Level.WARNING, "Tasks are forked only on Linux, and start more slowly here."


def _state() -> Check:
    home = dexaflow_home()
    free = shutil.disk_usage(home).free
    level = Level.OK if free >= _LEAST_FREE_BYTES else Level.WARNING
    yield level, f"{home} has {free / (1 << 30):,.1f} GiB free"
    if not os.access(home, os.W_OK):
        yield Level.ERROR, f"{home} cannot be written to. Set DEXAFLOW_HOME to another folder."
    if home.stat().st_mode & 0o077:
        yield Level.WARNING, f"Others can read {home}. Run `chmod 700` on it."


def _workspace() -> Check:
    from dexaflow.workspace.validation import validate

    try:
        report = validate(None)
    except NotFoundError as no_dag:  # as anywhere right after the installation
        yield Level.WARNING, str(no_dag)
        return
    yield from ((Level.ERROR, str(problem)) for problem in report.errors)
    yield from ((Level.WARNING, str(problem)) for problem in report.warnings)
    if not report.errors:
        files = sum(len(project.dag_files) for project in report.projects)
        yield Level.OK, f"projects: {len(report.projects)}, Dag files: {files}"


def _server(target: str | None) -> Check:
    if not (client := connect_if_running(target)):
        yield from _store()
        return
    for part, health in client.get("/api/v2/monitor/health").items():
        if health["status"] != "healthy":
            yield Level.ERROR, f"The {part} of {client.name} is not healthy. See the server's log."
    user = client.get("/ui/auth/me")["username"]
    yield Level.OK, f"{client.url} answers, and knows you as {user}"
    for error in client.each("import_errors", "/api/v2/importErrors"):
        yield Level.ERROR, f"{error['filename']} does not load.\n{error['stack_trace'].rstrip()}"
    for warning in client.each("dag_warnings", "/api/v2/dagWarnings"):
        yield Level.WARNING, f"{warning['dag_id']}: {warning['message']}"


def _store() -> Check:
    from dexaflow.model.data import Connection, Variable
    from dexaflow.scheduler.local_state import STORE_FILE, WorkspaceState

    yield Level.OK, "Lite is not running"
    state = WorkspaceState(find_workspace(Path.cwd()).root)
    if (state.folder / STORE_FILE).exists():
        with closing(state.open_store()) as store, store.transaction() as tx:
            count = len(tx.all(Variable)) + len(tx.all(Connection))
        yield Level.OK, f"its store opens, and so do its Variables and Connections ({count})"
