"""`dexaflow ci`."""

from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.terminal import Output, OutputOption, print_result
from dexaflow.testing.pipelines import SOURCE_VARIABLE, Service, own_source, write_pipeline
from dexaflow.workspace.problems import shown

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Set up continuous integration.")
app.add_typer(_group, name="ci")

_SOURCE_SETTING = {SOURCE_VARIABLE: "a git URL or a wheel of Dexaflow, which is not on PyPI"}
_SETTINGS = {
    "DEXAFLOW_TARGET": "the server's URL; nothing is deployed until this is set",
    "DEXAFLOW_TOKEN": "a secret, from `dexaflow auth create-token`",
}


@_group.command(epilog="Example: dexaflow ci init gitlab --source vendor/dexaflow.whl")
def init(
    service: Annotated[Service, typer.Argument(help="Where the repository is.")] = Service.GITHUB,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="What pip installs Dexaflow from: a git URL, or a wheel's URL or path.",
            show_default="where this installation came from",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Write a pipeline: lint, integrity and unit tests, integration tests, deploy."""
    source = source or own_source()
    file = write_pipeline(service, Path.cwd(), source, force)
    settings = ({} if source else _SOURCE_SETTING) | _SETTINGS
    lines = [f"Wrote {shown(file)}", "", "In the repository's CI settings, set:"]
    lines += [f"  {name:15}  {meaning}" for name, meaning in settings.items()]
    print_result(output, {"file": file, "settings": settings}, "\n".join(lines))
