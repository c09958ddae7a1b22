"""`dexaflow dags`."""

import typer

from dexaflow.cli.next_runs import next_runs

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Look at the Dags of a running Dexaflow.")
app.add_typer(_group, name="dags")

_group.command("next-runs")(next_runs)
