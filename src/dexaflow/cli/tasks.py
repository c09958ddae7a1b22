"""`dexaflow tasks`."""

import typer

from dexaflow.cli import task_changes
from dexaflow.cli.task_test import render, test

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Work with single tasks.")
app.add_typer(_group, name="tasks")

_group.command(epilog="Example: dexaflow tasks test orders publish --run RUN_ID --pdb")(test)
_group.command(epilog="Example: dexaflow tasks render orders publish --run RUN_ID")(render)
task_changes.add_to(_group)
