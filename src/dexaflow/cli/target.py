"""`dexaflow target`, and the option with which other commands name one."""

import os
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.terminal import Output, OutputOption, notify, print_json, print_result, printable
from dexaflow.client.targets import Targets
from dexaflow.model.errors import UserError
from dexaflow.workspace.layout import workspace_root
from dexaflow.workspace.problems import shown

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Name the servers that you deploy to.")
app.add_typer(_group, name="target")

TargetOption = Annotated[
    str | None,
    typer.Option(
        "--target",
        "-t",
        metavar="NAME",
        envvar="DEXAFLOW_TARGET",
        help="A target's name, or a URL.",
    ),
]


@_group.command(epilog="Example: dexaflow target add dev https://dexaflow.example.com")
def add(name: str, url: str, output: OutputOption = Output.TEXT) -> None:
    """Add a target. The first becomes the default."""
    targets = Targets(Path.cwd())
    target = targets.add(name, url)
    text = (
        f"✓ {target.name} is {target.url}, in {shown(targets.file)}\n"
        f"Log in with `dexaflow auth login --target {target.name}`."
    )
    print_result(output, {"name": target.name, "url": target.url, "file": targets.file}, text)


@_group.command("list", epilog="Example: dexaflow target list")
def list_targets(output: OutputOption = Output.TEXT) -> None:
    """List the targets. A star marks the default."""
    config = Targets(Path.cwd()).config
    if output is Output.JSON:
        listed = [
            {"name": name, "url": target.url, "default": name == config.default_target}
            for name, target in config.targets.items()
        ]
        print_json(listed)
    elif not config.targets:
        notify("There are no targets. Add one with `dexaflow target add NAME URL`.")
    else:
        width = max(map(len, config.targets))
        for name, target in config.targets.items():
            mark = "*" if name == config.default_target else " "
            print(printable(f"{mark} {name:{width}}  {target.url}"))


@_group.command(epilog="Example: dexaflow target use prod")
def use(name: str, output: OutputOption = Output.TEXT) -> None:
    """Make a target the default."""
    Targets(Path.cwd()).use(name)
    print_result(output, {"default": name}, f"✓ {name} is the default target")


@_group.command(epilog="Example: dexaflow target remove dev")
def remove(name: str, output: OutputOption = Output.TEXT) -> None:
    """Forget a target. What is deployed there stays."""
    Targets(Path.cwd()).remove(name)
    print_result(output, {"deleted": [name]}, f"✓ Removed {name}")


def stopped_workspace() -> Path:
    """For a command that has found no target and no Lite, and goes to the store itself."""
    if os.environ.get("DEXAFLOW_DATABASE_URL"):
        raise UserError(
            "A server does this itself, while it runs. Name it with --target, "
            "or unset DEXAFLOW_DATABASE_URL if you mean this workspace."
        )
    return workspace_root(Path.cwd())
