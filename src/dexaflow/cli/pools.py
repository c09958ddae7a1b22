"""`dexaflow pools`."""

from typing import Annotated, Any

import typer

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    print_listing,
    print_result,
)
from dexaflow.client import connect
from dexaflow.model.errors import NotFoundError

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Limit how many tasks use something at once.")
app.add_typer(_group, name="pools")

Name = Annotated[str, typer.Argument(metavar="NAME")]

_HEADINGS = ("Name", "Slots", "In use", "Waiting", "Description")


@_group.command("list", epilog="Example: dexaflow pools list")
def list_pools(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """List the pools, with the slots that are in use and those that tasks are waiting for."""
    pools = list(connect(target).each("pools", "/api/v2/pools", order_by="name"))
    print_listing(output, pools, _HEADINGS, map(_row, pools))


@_group.command(epilog="Example: dexaflow pools get warehouse")
def get(name: Name, target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Show one pool."""
    pool = connect(target).get("/api/v2/pools/{}", name)
    print_listing(output, pool, _HEADINGS, [_row(pool)])


# So that -1 is read as a number.
@_group.command(
    "set",
    context_settings={"ignore_unknown_options": True},
    epilog="Example: dexaflow pools set warehouse 4",
)
def set_pool(
    name: Name,
    slots: Annotated[int, typer.Argument(min=-1, metavar="SLOTS", help="-1 for no limit.")],
    description: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    include_deferred: Annotated[
        bool | None, typer.Option(help="Whether deferred tasks keep their slots.")
    ] = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Make a pool, or change one. What is not given stays as it is."""
    client = connect(target)
    given = {"slots": slots, "description": description, "include_deferred": include_deferred}
    body = {field: value for field, value in given.items() if value is not None}
    try:
        pool = client.patch("/api/v2/pools/{}", name, body=body, update_mask=list(body))
    except NotFoundError:
        pool = client.post("/api/v2/pools", body={"name": name, **body})
    print_result(output, pool, f"✓ {name} has {'no limit' if slots < 0 else f'{slots} slots'}")


@_group.command(epilog="Example: dexaflow pools delete warehouse")
def delete(name: Name, target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Delete a pool. Tasks that name it will wait."""
    connect(target).delete("/api/v2/pools/{}", name)
    print_result(output, {"deleted": [name]}, f"✓ Deleted {name}")


def _row(pool: dict[str, Any]) -> tuple[object, ...]:
    slots = "no limit" if pool["slots"] < 0 else pool["slots"]
    return pool["name"], slots, pool["occupied_slots"], pool["scheduled_slots"], pool["description"]
