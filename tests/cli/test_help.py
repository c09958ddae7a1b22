"""What holds for every command."""

import re
import shlex

import pytest
from typer._click import Context

from dexaflow.cli.app import COMMANDS, _build


def walk(name, command):
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from walk(f"{name} {word}", inner)


@pytest.fixture(scope="module")
def commands():
    return dict(each for name in COMMANDS for each in walk(name, _build(name).commands[name]))


@pytest.fixture(scope="module")
def leaves(commands):
    found = {name: it for name, it in commands.items() if not getattr(it, "commands", None)}
    assert "runs why" in found
    return found


def options_of(command):
    return {word for it in command.params for word in (*it.opts, *it.secondary_opts)}


def test_every_command_can_answer_in_json(leaves):
    assert [name for name, it in leaves.items() if "--output" not in options_of(it)] == []


def test_every_help_shows_an_example_of_its_command(commands):
    def has_example(name, command):
        examples = command.get_help(Context(command)).partition("Examples:")[2]
        return f"dexaflow {name.removesuffix(' start')}" in examples

    assert [name for name, it in commands.items() if not has_example(name, it)] == []


def test_examples_use_only_options_that_their_command_has(leaves):
    unknown = {}
    for name, command in leaves.items():
        words = shlex.split(command.epilog.partition(" -- ")[0])
        if wrong := {it for it in words if re.match(r"--?\w", it)} - options_of(command):
            unknown[name] = wrong

    assert unknown == {}
