"""The `dexaflow` command: Typer and Rich over the other rooms, with no logic of its own."""

from dexaflow.cli.app import main

__all__ = ["main"]
