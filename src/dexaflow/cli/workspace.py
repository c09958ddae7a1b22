"""`dexaflow workspace`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.workspace.config import ProjectConfig, WorkspaceConfig
from dexaflow.workspace.scaffold import create_workspace
from dexaflow.workspace.schema import json_schema

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Create a workspace for Dag projects.")
app.add_typer(_group, name="workspace")


@_group.command()
def init(
    name: Annotated[Path, typer.Argument(help="Its folder, which may exist already.")],
    git: Annotated[bool, typer.Option("--git", help="Also make it a git repository.")] = False,
) -> None:
    """Create a workspace: the folder that holds your Dag projects."""
    create_workspace(name, git)
    print(f'Created workspace "{name.resolve().name}" in {name}\n\nNext steps:')
    if name.resolve() != Path.cwd():
        print(f"  cd {shlex.quote(str(name))}")
    print("  dexaflow new my_dag")


@_group.command()
def schema(
    workspace: Annotated[
        bool, typer.Option("--workspace", help="That of dexaflow.workspace.yaml instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of dexaflow.yaml, for your editor."""
    print(json_schema(WorkspaceConfig if workspace else ProjectConfig), end="")
