"""The root command. A subcommand's module is imported only when it is the one that runs."""

import sys
from importlib import import_module

import typer

from dexaflow.model.errors import UserError

# Each name is a module of this package, whose `app` holds the command or group of that name.
COMMANDS = {
    "run": "Run a Dag once, with no server.",
}


def main() -> None:
    app = _build(wanted=sys.argv[1] if len(sys.argv) > 1 else None)
    try:
        app(prog_name="dexaflow")
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(1)


def _build(wanted: str | None) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        if name == wanted:
            app.add_typer(import_module(f"dexaflow.cli.{name}").app)
        else:
            app.add_typer(typer.Typer(), name=name, help=summary)
    return app


def _root() -> None:
    """Write, test, run and deploy Apache Airflow 3 Dags."""
