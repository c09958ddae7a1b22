"""`dexaflow import`."""

import sys
from typing import Annotated

import typer

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, notify, print_result
from dexaflow.client import connect
from dexaflow.client.airflow import Airflow
from dexaflow.client.moving_in import Move
from dexaflow.model.errors import UserError

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Move in from another scheduler.")
app.add_typer(_group, name="import")


@_group.command(
    epilog="Example: dexaflow import airflow https://airflow.example.com -u admin --dry-run"
)
def airflow(
    url: str,
    username: Annotated[
        str | None, typer.Option("--username", "-u", envvar="AIRFLOW_USERNAME")
    ] = None,
    password: Annotated[
        str | None, typer.Option(envvar="AIRFLOW_PASSWORD", show_default="asked for")
    ] = None,
    token: Annotated[
        str | None, typer.Option(envvar="AIRFLOW_TOKEN", help="In place of a login.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read, and write nothing.")] = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Copy pools, Variables, Connections, paused flags, runs, task states and XComs.

    The Dags must be loaded here already. Repeat it to copy what is new.
    """
    client = connect(target)
    if username and not password and sys.stdin.isatty():
        password = typer.prompt("Airflow's password", hide_input=True, err=True)
    if not (secret := password if username else token):
        raise UserError("Log in to Airflow with --username and AIRFLOW_PASSWORD, or AIRFLOW_TOKEN.")
    move = Move(Airflow(url, username, secret), client, dry_run=dry_run, tell=notify)
    move.everything()
    moved = move.moved
    counts = ", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in moved.copied.items())
    lines = [f"{'Would copy' if dry_run else '✓ Copied'} {counts}"]
    lines += [f"! {each}" for each in moved.left] + [f"✗ {each}" for each in moved.failed]
    print_result(output, moved, "\n".join(lines))
    raise typer.Exit(1 if moved.failed else 0)
