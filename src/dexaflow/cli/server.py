"""`dexaflow server`."""

from functools import partial
from typing import Annotated

import typer

from dexaflow.cli.server_log import LogFormat, LogLevel, start_logging
from dexaflow.cli.terminal import Output, OutputOption, print_result
from dexaflow.model.access import ADMIN

app = typer.Typer()


@app.command(epilog="Example: dexaflow db migrate && dexaflow server --host 0.0.0.0")
def server(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 8080,
    agent_port: Annotated[
        int, typer.Option(min=0, max=65_535, help="For other replicas' agents. 0 takes any.")
    ] = 0,
    advertise: Annotated[
        str | None,
        typer.Option(
            metavar="HOST",
            envvar="DEXAFLOW_ADVERTISE",
            help="How other replicas reach this one.",
            show_default="--host, or the machine's name",
        ),
    ] = None,
    log_format: Annotated[LogFormat, typer.Option(envvar="DEXAFLOW_LOG_FORMAT")] = LogFormat.TEXT,
    log_level: Annotated[
        LogLevel, typer.Option(envvar="DEXAFLOW_LOG_LEVEL", help="With debug, requests too.")
    ] = LogLevel.INFO,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run one replica of a shared server, which runs what is deployed to it.

    It needs DEXAFLOW_SECRET_KEY, and takes DEXAFLOW_DATABASE_URL and DEXAFLOW_STORAGE_URL.
    """
    from dexaflow.web.server.assembly import run_server
    from dexaflow.web.server.parts import Addresses

    start_logging(log_format, log_level)
    addresses = Addresses(host=host, port=port, agent_port=agent_port, advertise=advertise)
    run_server(addresses, partial(_banner, output))


def _banner(output: Output, url: str, password: str | None) -> None:
    lines = ["✓ Dexaflow server is ready", f"    open:    {url}", f"    login:   {ADMIN}"]
    if password:
        lines += [
            f"\n    password: {password}",
            "    It is shown only this once. `dexaflow db reset-password` makes a new one.",
        ]
    print_result(output, {"url": url, "login": ADMIN, "password": password}, "\n".join(lines))
