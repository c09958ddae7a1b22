"""`dexaflow lite`."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from dexaflow.cli.server_log import LogFormat, LogLevel, start_logging
from dexaflow.cli.terminal import Output, OutputOption, print_new_password, print_result
from dexaflow.model.access import ADMIN

if TYPE_CHECKING:
    from dexaflow.web.lite.launch import Ready


class _StartsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, "--help"):
            args = ["start", *args]
        return super().parse_args(ctx, args)


app = typer.Typer()
_group = typer.Typer(
    cls=_StartsByDefault,
    help="Run a workspace on this machine, with Airflow's UI and hot reload.\n\n"
    "`dexaflow lite [PATH] [--port 8088]` is short for `dexaflow lite start`.",
)
app.add_typer(_group, name="lite")

_Workspace = Annotated[
    Path, typer.Option("--workspace", metavar="PATH", help="Any folder inside the workspace.")
]


@_group.command(epilog="Example: dexaflow lite ~/airflow-repo --port 8090")
def start(
    path: Annotated[
        Path | None,
        typer.Argument(help="A workspace, a project, an Airflow repo or a folder of Dag files."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 8088,
    log_format: Annotated[
        LogFormat, typer.Option(envvar="DEXAFLOW_LOG_FORMAT", help="Of Lite's own log.")
    ] = LogFormat.TEXT,
    log_level: Annotated[
        LogLevel, typer.Option(envvar="DEXAFLOW_LOG_LEVEL", help="With debug, requests too.")
    ] = LogLevel.INFO,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run until Ctrl-C. With no PATH, every Dag of the workspace around this folder."""
    from dexaflow.web.lite.launch import run_lite

    start_logging(log_format, log_level)
    run_lite(path, port, partial(_print_banner, output))


@_group.command(epilog="Example: dexaflow lite reset-password ~/airflow-repo")
def reset_password(
    path: Annotated[Path, typer.Argument(help="Any folder inside the workspace.")] = Path(),
    output: OutputOption = Output.TEXT,
) -> None:
    """Give the admin a new password, and end every login."""
    from dexaflow.web.lite import maintenance

    print_new_password(output, ADMIN, maintenance.reset_password(path))


@_group.command(epilog="Example: dexaflow lite backup before-upgrade.zip")
def backup(
    file: Annotated[
        Path | None, typer.Argument(help="By default, dexaflow-backup-DATE.zip in this folder.")
    ] = None,
    workspace: _Workspace = Path(),
    output: OutputOption = Output.TEXT,
) -> None:
    """Save the history, logs, Variables and Connections in one file. Lite may be running."""
    from dexaflow.web.lite import maintenance

    file = file or Path(f"dexaflow-backup-{datetime.now():%Y%m%d-%H%M%S}.zip")
    maintenance.back_up(workspace, file)
    text = f"✓ Saved {file}\nIt holds the key to your Variables and Connections: keep it private."
    print_result(output, {"file": file}, text)


@_group.command(epilog="Example: dexaflow lite restore before-upgrade.zip")
def restore(
    file: Annotated[Path, typer.Argument(help="What `dexaflow lite backup` wrote.")],
    workspace: _Workspace = Path(),
    output: OutputOption = Output.TEXT,
) -> None:
    """Put a backup in place of the workspace's state. Stop Lite first."""
    from dexaflow.web.lite import maintenance

    replaced = maintenance.restore(workspace, file)
    kept = f"\nThe state that it replaced is kept in {replaced}" if replaced else ""
    print_result(output, {"file": file, "replaced": replaced}, f"✓ Restored {file}{kept}")


def _print_banner(output: Output, ready: "Ready") -> None:
    lines = [
        "✓ Dexaflow Lite is ready",
        f"    open:    {ready.url}",
        f"    login:   {ready.login}",
        f"    project: {ready.root}",
    ]
    if ready.password:
        lines += [
            f"\n    password: {ready.password}",
            "    It is shown only this once. `dexaflow lite reset-password` makes a new one.",
        ]
    if not ready.has_dag_files:
        lines.append("\nThere are no Dag files here yet. `dexaflow new ID` makes one.")
    where = {"url": ready.url, "login": ready.login, "password": ready.password}
    print_result(output, where | {"project": ready.root}, "\n".join(lines))
