"""`dexaflow validate`."""

from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.terminal import Output, OutputOption, notify, print_json, printable
from dexaflow.workspace import InvalidFilesError, validation
from dexaflow.workspace.problems import shown

app = typer.Typer()


@app.command(epilog="Example: dexaflow validate dags/sales --parse")
def validate(
    path: Annotated[
        Path | None,
        typer.Argument(help="A file, a project or a folder of them. By default, the workspace."),
    ] = None,
    parse: Annotated[
        bool, typer.Option("--parse", help="Also import the Dag files, in their environments.")
    ] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Check the YAML, the requirements and Python's syntax, without running anything."""
    report = validation.validate(path)
    warnings = [str(warning) for warning in report.warnings]
    for warning in warnings:
        notify(f"warning: {warning}")
    if parse and not report.errors:
        from dexaflow.scheduler.import_check import import_problems

        def notify_if_new(line: str) -> None:
            if line not in warnings:
                notify(line)

        report.errors += import_problems(path, notify_if_new)
    if output is Output.JSON:
        roots = [project.root for project in report.projects]
        print_json({"projects": roots, "errors": report.errors, "warnings": report.warnings})
    if report.errors:
        raise InvalidFilesError(*report.errors)
    for project in report.projects if output is Output.TEXT else ():
        name = project.name if project.root == Path.cwd() else shown(project.root)
        print(printable(f"{name} is valid"))
