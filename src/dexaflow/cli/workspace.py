"""`dexaflow workspace`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.terminal import Output, OutputOption, print_result
from dexaflow.workspace.config import ProjectConfig, WorkspaceConfig
from dexaflow.workspace.scaffold import create_workspace
from dexaflow.workspace.schema import json_schema

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Create a workspace for Dag projects.")
app.add_typer(_group, name="workspace")


@_group.command(epilog="Example: dexaflow workspace init analytics --git")
def init(
    name: Annotated[Path, typer.Argument(help="Its folder, which may exist already.")],
    git: Annotated[bool, typer.Option("--git", help="Also make it a git repository.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Create a workspace: the folder that holds your Dag projects."""
    create_workspace(name, git)
    folder = name.resolve()
    lines = [f'Created workspace "{folder.name}" in {name}', "", "Next steps:"]
    if folder != Path.cwd():
        lines.append(f"  cd {shlex.quote(str(name))}")
    lines.append("  dexaflow new my_dag")
    print_result(output, {"workspace": folder}, "\n".join(lines))


@_group.command(epilog="Example: dexaflow workspace schema > dexaflow.schema.json")
def schema(
    workspace: Annotated[
        bool, typer.Option("--workspace", help="That of dexaflow.workspace.yaml instead.")
    ] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Print the JSON Schema of dexaflow.yaml, for your editor. It is JSON with either output."""
    print(json_schema(WorkspaceConfig if workspace else ProjectConfig), end="")
