"""`dexaflow build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, notify, print_result
from dexaflow.client.targets import Targets
from dexaflow.deploy.selection import Candidate, Selection
from dexaflow.model.errors import UserError
from dexaflow.model.image import Platform
from dexaflow.workspace.config import Target

if TYPE_CHECKING:
    from dexaflow.deploy.images.image import Image

IdArgument = Annotated[
    str | None, typer.Argument(metavar="[ID]", help="A project, its path, or one of its Dags.")
]
ServerOption = Annotated[bool, typer.Option("--server", help="The server's image, for the chart.")]
BaseOption = Annotated[
    str | None,
    typer.Option(help="For a project that names none.", show_default="the target's, or python"),
]
PlatformOption = Annotated[
    list[Platform] | None,
    typer.Option(help="Repeat it for several.", show_default="the target's, or this machine's"),
]

app = typer.Typer()


@app.command(epilog="Example: dexaflow build sales --platform linux/arm64")
def build(
    name: IdArgument = None,
    server: ServerOption = False,
    base_image: BaseOption = None,
    platform: PlatformOption = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Pack the layers of a project's image, and print its digest."""
    settings = Targets(Path.cwd()).settings_of(target)
    image = build_image(chosen(name, server, settings), base_image, platform, settings)
    for variant in image.variants:
        notify(variant.base.platform)
        for layer in variant.layers:
            notify(f"    {layer.name:<14}{layer.size / 1000:>10,.0f} kB")
    print_result(output, {"digest": image.manifest.digest}, image.manifest.digest)


def chosen(name: str | None, server: bool, target: Target | None) -> Candidate | None:
    """None stands for the server."""
    if server and name:
        raise UserError("Give either an id or --server.")
    if server:
        return None
    selection = Selection(Path.cwd(), target)
    return selection.named([name])[0] if name else selection.here()


def build_image(
    candidate: Candidate | None,
    base_image: str | None,
    platforms: list[Platform] | None,
    target: Target | None,
) -> "Image":
    from dexaflow.deploy.images.building import Builder

    if target:
        base_image, platforms = base_image or target.base_image, platforms or [*target.platforms]
    builder = Builder(base_image, platforms or (), notify)
    if candidate:
        return builder.project_image(candidate.project, candidate.bundle(notify))
    return builder.server_image()
