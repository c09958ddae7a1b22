"""`dexaflow push`."""

from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.build import BaseOption, IdArgument, ServerOption, build_image
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import notify
from dexaflow.client.targets import Targets
from dexaflow.model.errors import UserError

app = typer.Typer()


@app.command(epilog="Example: dexaflow push --server --registry registry.example.com/data")
def push(
    name: IdArgument = None,
    server: ServerOption = False,
    registry: Annotated[
        str | None, typer.Option(help="Where it goes.", show_default="the target's")
    ] = None,
    base_image: BaseOption = None,
    target: TargetOption = None,
) -> None:
    """Build an image, upload what the registry lacks of it, and print its name by digest."""
    if not registry and (settings := Targets(Path.cwd()).settings_of(target)):
        registry = settings.registry
    if not registry:
        raise UserError("Name a registry with --registry, or give the target a `registry`.")
    image_name, image = build_image(name, server, base_image, target)
    print(image.push(registry, image_name, notify))
