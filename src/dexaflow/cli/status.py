"""`dexaflow status`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from msgspec import Struct

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    notify,
    print_listing,
)
from dexaflow.client import Client, connect_to_server, deploying
from dexaflow.client.targets import Targets
from dexaflow.deploy.bundle import SHORT
from dexaflow.deploy.selection import Selection
from dexaflow.model.deployment import Deployment
from dexaflow.model.errors import UserError

app = typer.Typer()

_DIFFERENT, _ERROR = 1, 2
_VERSION_HEADINGS = ("Version", "Bundle", "Commit", "By", "At")


class Standing(StrEnum):
    IN_STEP = "in step"
    CHANGED = "changed"
    NOT_DEPLOYED = "not deployed"
    ONLY_THERE = "only on the target"


class Row(Struct, frozen=True):
    project: str
    status: Standing
    deployed: Deployment | None


@app.command(epilog="Example: dexaflow status --target prod")
def status(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", show_default="every project")
    ] = None,
    history: Annotated[
        bool, typer.Option("--history", help="List their versions on the target instead.")
    ] = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Compare the workspace with a server. Exits 0 if in step, 1 if not, and 2 on an error."""
    try:
        client = connect_to_server(target)
        if history:
            _print_history(client, names or list(deploying.deployed(client)), output)
            return
        rows = _compare(client, names or [], target)
    except UserError as error:
        notify(str(error))
        raise typer.Exit(_ERROR) from None
    cells = ((row.project, row.status, *_cells(row.deployed)) for row in rows)
    print_listing(output, rows, ("Project", "Status", *_VERSION_HEADINGS), cells)
    # A server may be shared, so what only it has is shown, and is no difference.
    if any(row.status in (Standing.CHANGED, Standing.NOT_DEPLOYED) for row in rows):
        raise typer.Exit(_DIFFERENT)


def _compare(client: Client, names: list[str], target: str | None) -> list[Row]:
    selection = Selection(Path.cwd(), Targets(Path.cwd()).settings_of(target))
    candidates = selection.named(names) if names else selection.everything()
    there = {project: it.version for project, it in deploying.deployed(client).items()}
    rows = []
    for candidate in candidates:
        name = candidate.project.name
        if not (version := there.pop(name, None)):
            rows.append(Row(name, Standing.NOT_DEPLOYED, None))
        elif version.source == candidate.unlocked.listing.source:
            rows.append(Row(name, Standing.IN_STEP, version))
        else:
            rows.append(Row(name, Standing.CHANGED, version))
    return rows + [Row(name, Standing.ONLY_THERE, it) for name, it in there.items() if not names]


def _print_history(client: Client, names: list[str], output: Output) -> None:
    versions = [version for name in names for version in deploying.history(client, name)]
    rows = ((it.project, *_cells(it), it.action, "*" * it.is_current) for it in versions)
    print_listing(output, versions, ("Project", *_VERSION_HEADINGS, "How", "Current"), rows)


def _cells(version: Deployment | None) -> tuple[object, ...]:
    if not version:
        return (None,) * len(_VERSION_HEADINGS)
    commit, dash, note = (version.commit or "").partition("-")
    return (
        version.number,
        version.bundle[:SHORT],
        commit[:SHORT] + dash + note,
        version.deployed_by,
        f"{version.deployed_at.astimezone():%Y-%m-%d %H:%M}",
    )
