"""`dexaflow validate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.workspace import InvalidFilesError, validation
from dexaflow.workspace.problems import shown

app = typer.Typer()


@app.command()
def validate(
    path: Annotated[
        Path | None,
        typer.Argument(help="A file, a project or a folder of them. By default, the workspace."),
    ] = None,
) -> None:
    """Check the YAML, the requirements and Python's syntax, without running anything."""
    report = validation.validate(path)
    for warning in report.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if report.errors:
        raise InvalidFilesError(*report.errors)
    for project in report.projects:
        print(f"✓ {shown(project.root)} is valid")
