import re
from pathlib import Path

import typer

from dexaflow.cli.app import COMMANDS, _build

MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


def leaves(name, command):
    for word, inner in getattr(command, "commands", {}).items():
        yield from leaves(f"{name} {word}", inner)
    if not getattr(command, "commands", None) and not command.hidden:
        yield name


def test_the_manual_has_every_command():
    manual = MANUAL.read_text()
    commands = [
        leaf
        for name in COMMANDS
        for leaf in leaves(name, typer.main.get_command(_build(name)).commands[name])
    ]
    assert "runs why" in commands
    # `lite` alone starts it.
    assert [it for it in commands if not re.search(f"`{it}[ `]", manual)] in ([], ["lite start"])
