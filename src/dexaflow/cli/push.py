"""`dexaflow push`."""

from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.build import (
    BaseOption,
    IdArgument,
    PlatformOption,
    ServerOption,
    build_image,
    chosen,
)
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, notify, print_result
from dexaflow.client.targets import Targets

app = typer.Typer()


@app.command(epilog="Example: dexaflow push --server --registry registry.example.com/data")
def push(
    name: IdArgument = None,
    server: ServerOption = False,
    registry: Annotated[
        str | None,
        typer.Option(help="Where it goes.", show_default="the project's, or the target's"),
    ] = None,
    base_image: BaseOption = None,
    platform: PlatformOption = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Build an image, upload what the registry lacks of it, and print its name by digest."""
    from dexaflow.deploy.images.building import destination

    settings = Targets(Path.cwd()).settings_of(target)
    candidate = chosen(name, server, settings)
    repository = destination(candidate.project if candidate else None, settings, registry)
    pushed = build_image(candidate, base_image, platform, settings).push(repository, notify)
    print_result(output, {"image": pushed}, pushed)
