"""The root command. A subcommand's module is imported only when it is the one that runs."""

import errno
import io
import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer
from typer._click import Command
from typer._click.exceptions import UsageError

from dexaflow.model.errors import UserError
from dexaflow.model.garbage import collect_less

# Each name is a module of this package, whose `app` holds the command or group of that name.
COMMANDS = {
    "workspace": "Create a workspace for Dag projects.",
    "new": "Create a project with a Dag of one task.",
    "validate": "Check the YAML and Python's syntax, without running anything.",
    "run": "Run a Dag once, with no server.",
    "test": "Check that the Dags load, then run your tests.",
    "ci": "Set up continuous integration.",
    "lite": "Run a workspace on this machine, with Airflow's UI and hot reload.",
    "compile": "Pack a project into a reproducible bundle.",
    "dags": "Look at the Dags of a running Dexaflow.",
    "tasks": "Work with single tasks.",
    "runs": "Start runs, watch them, and mend them.",
    "backfill": "Run a Dag for past dates.",
    "pools": "Limit how many tasks use something at once.",
    "variables": "Keep values that Dags read.",
    "connections": "Keep the addresses and logins that Dags use.",
    "import": "Move in from Airflow.",
    "doctor": "Check the installation, the workspace and the server.",
    "target": "Name the servers that you deploy to.",
    "auth": "Log in to a server, and manage users and tokens.",
    "build": "Build a project's image, without Docker.",
    "push": "Build an image, and upload it to a registry.",
    "deploy": "Put projects on a server.",
    "status": "Compare the workspace with a server.",
    "rollback": "Make an earlier version current again.",
    "promote": "Deploy what one server runs to another.",
    "server": "Run one replica of a shared server.",
    "db": "Look after a server's database.",
    "admin": "See how a server is, and drain it.",
}
_EXAMPLES = "dexaflow new sales\ndexaflow lite\ndexaflow runs trigger sales --follow"

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def main() -> None:
    collect_less()
    UsageError.exit_code = 1  # like all other bad input; 2 means that a run failed
    if isinstance(sys.stdout, io.TextIOWrapper):  # in a locale that lacks some character
        sys.stdout.reconfigure(errors="backslashreplace")
    command = _build(_wanted())
    try:
        command(prog_name="dexaflow")
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        # `tempfile` tries each folder, and keeps none of the reasons.
        if error.errno not in _NO_ROOM and "No usable temporary" not in str(error):
            raise
        _fail(
            f"{error.filename or 'A file'} could not be written: {error.strerror}. "
            "Make room, or set DEXAFLOW_HOME to a folder on another disk."
        )
    finally:
        collect_less()  # or the interpreter's exit goes through all that the command imported


def _fail(message: str) -> None:
    from dexaflow.cli.terminal import notify

    notify(message)
    sys.exit(1)


def _wanted() -> str | None:
    """The subcommand on the line that is being run, or that a shell wants completed."""
    words = sys.argv
    if "_DEXAFLOW_COMPLETE" in os.environ:
        words = (os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")).split()
    return words[1] if len(words) > 1 else None


def _build(wanted: str | None) -> Command:
    # Plain help, since Rich would take as long to import as all the rest.
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, epilog=_EXAMPLES)
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        if name == wanted:
            module = f"{name}_" if iskeyword(name) else name
            app.add_typer(import_module(f"dexaflow.cli.{module}").app)
        else:
            app.add_typer(typer.Typer(), name=name, help=summary)
    command = typer.main.get_command(app)
    _lay_out_help(command)
    return command


def _lay_out_help(command: Command) -> list[str]:
    """No summary is cut short, and no example wrapped. A group shows its commands' examples."""
    inner = getattr(command, "commands", {}).values()
    theirs = [example for each in inner for example in _lay_out_help(each)]
    own = command.epilog and command.epilog.removeprefix("Example: ").splitlines()
    examples = own or theirs
    command.short_help = (command.help or "").partition("\n\n")[0]
    command.epilog = "\n  ".join(["\b\nExamples:", *examples]) if examples else None
    return examples


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dexaflow {version('dexaflow-py')} (Apache Airflow {version('apache-airflow')})")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Write, test, run and deploy Apache Airflow 3 Dags."""
