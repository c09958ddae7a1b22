"""`dexaflow build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import notify
from dexaflow.client.targets import Targets
from dexaflow.deploy.selection import Selection
from dexaflow.model.errors import UserError

if TYPE_CHECKING:
    from dexaflow.deploy.images.building import Image

IdArgument = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="A project, its path, or one of its Dags.")
]
ServerOption = Annotated[bool, typer.Option("--server", help="The server's image, for the chart.")]
BaseOption = Annotated[
    str | None,
    typer.Option(help="For a project that names none.", show_default="the target's, or python"),
]

app = typer.Typer()


@app.command(epilog="Example: dexaflow build sales")
def build(
    name: IdArgument = None,
    server: ServerOption = False,
    base_image: BaseOption = None,
    target: TargetOption = None,
) -> None:
    """Pack the layers of a project's image, and print its digest. It needs no Docker."""
    _, image = build_image(name, server, base_image, target)
    for layer in image.layers:
        notify(f"    {layer.name:<14}{layer.size / 1000:>10,.0f} kB")
    print(image.digest)


def build_image(
    name: str | None, server: bool, base_image: str | None, target: str | None
) -> tuple[str, "Image"]:
    """With the name that it has in a registry."""
    from dexaflow.deploy.images import building

    if server and name:
        raise UserError("Give either an id or --server.")
    if not base_image and (settings := Targets(Path.cwd()).settings_of(target)):
        base_image = settings.base_image
    if server:
        return building.SERVER, building.server_image(base_image, notify)
    selection = Selection(Path.cwd())
    candidate = selection.named([name])[0] if name else selection.here()
    project, bundle = candidate.project, candidate.bundle(notify)
    return building.name_of(project), building.project_image(project, bundle, base_image, notify)
