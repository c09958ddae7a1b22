"""`dexaflow admin`."""

import time
from typing import Annotated

import typer
from msgspec import convert

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    notify,
    print_json,
    print_result,
    print_table,
    printable,
)
from dexaflow.client import Client, connect_to_server
from dexaflow.model.exit_codes import TIMED_OUT
from dexaflow.model.leadership import Health

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="See how a server is, and drain it.")
app.add_typer(_group, name="admin")

_LOOK_SECONDS = 0.5


@_group.command(epilog="Example: dexaflow admin health --target prod")
def health(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Show the replicas, and whatever is wrong. Exits 1 if anything is."""
    client = connect_to_server(target)
    found = _health(client)
    if output is Output.JSON:
        print_json(found)
    else:
        _print_health(client, found)
    raise typer.Exit(1 if found.problems else 0)


@_group.command(epilog="Example: dexaflow admin drain --target prod --timeout 600")
def drain(
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Exit 3 if it takes longer.")
    ] = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Start no more tasks until `resume`, and wait for those that are running."""
    client = connect_to_server(target)
    client.post("/api/v2/admin/drain")
    began, last = time.monotonic(), 0
    while running := _health(client).running:
        if timeout is not None and time.monotonic() - began >= timeout:
            break
        if running != last:
            notify(f"Waiting for {(last := running)} running")
        time.sleep(_LOOK_SECONDS)
    state = f"{running} still running" if running else f"✓ {client.name} is drained"
    text = f"{state}. No task starts until `dexaflow admin resume`."
    print_result(output, {"is_draining": True, "running": running}, text)
    raise typer.Exit(TIMED_OUT if running else 0)


@_group.command(epilog="Example: dexaflow admin resume --target prod")
def resume(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Let tasks start again, after `drain`."""
    client = connect_to_server(target)
    client.post("/api/v2/admin/resume")
    print_result(output, {"is_draining": False}, f"✓ {client.name} starts tasks again")


def _health(client: Client) -> Health:
    return convert(client.get("/api/v2/admin/health"), Health)


def _print_health(client: Client, found: Health) -> None:
    roster = found.roster
    rows = [(it.url(), "leader" if it == roster.leader else "follower") for it in roster.replicas]
    print_table(("Replica", "Role"), rows)
    print(f"\nagents: {found.agents}, running tasks: {found.running}")
    if roster.is_draining:
        print("! It is drained: no task starts until `dexaflow admin resume`.")
    for problem in found.problems:
        print(printable(f"✗ {problem}"))
    if not found.problems:
        print(printable(f"✓ {client.name} is healthy"))
