"""`dexaflow new`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.terminal import Output, OutputOption, print_result
from dexaflow.workspace.scaffold import create_project

app = typer.Typer()

_CREATED = """\
Created DAG "{dag_id}" in {folder}

Next steps:
  dexaflow validate {folder}
  dexaflow lite                     # run every DAG of the workspace locally
  dexaflow target add dev https://<control-plane>   # where deploys go
  dexaflow deploy {dag_id}"""


@app.command(epilog="Example: dexaflow new sales")
def new(
    dag_id: Annotated[str, typer.Argument(metavar="ID", help="The Dag's id.")],
    output: OutputOption = Output.TEXT,
) -> None:
    """Create a project, dags/ID, with a Dag of one task."""
    folder = create_project(dag_id, near=Path.cwd())
    text = _CREATED.format(dag_id=dag_id, folder=os.path.relpath(folder))
    print_result(output, {"dag_id": dag_id, "project": folder}, text)
