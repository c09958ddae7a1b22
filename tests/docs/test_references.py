"""Whatever a page refers to exists."""

import functools
import re

import pytest

from dexaflow.cli.app import COMMANDS, _build
from dexaflow.workspace.config import (
    PROJECT_FILE,
    WORKSPACE_FILE,
    ProjectConfig,
    Target,
    WorkspaceConfig,
)
from dexaflow.workspace.validation import validate
from tests.docs.pages import NAMES, ROOT, Page
from tests.support.files import DAG, write_files

_COMMAND = re.compile(r"(?:^|&& |\| |uv run )dexaflow ([^|&#]+)")


@functools.cache
def command_line():
    root = _build(None)
    for name in COMMANDS:
        root.commands[name] = _build(name).commands[name]
    return root


def is_understood(text):
    """Whether the words after `dexaflow` name a command, and only options that it has."""
    command, words = command_line(), text.partition(" -- ")[0].split()
    while getattr(command, "commands", None) and words and not words[0].isupper():
        if words[0] in command.commands:
            command = command.commands[words.pop(0)]
        elif command.name == "lite":
            command = command.commands["start"]
        elif words[0].startswith(("-", "…")):
            break
        else:
            return False
    known = {name for it in command.params for name in (*it.opts, *it.secondary_opts)}
    return set(re.findall(r"(?<![^\s\[])--?[a-z][a-z-]*", " ".join(words))) <= {"--help", *known}


def leaves(name, command):
    for word, inner in getattr(command, "commands", {}).items():
        yield from leaves(f"{name} {word}".strip(), inner)
    if not getattr(command, "commands", None) and not command.hidden:
        yield name


@pytest.mark.parametrize("name", NAMES)
def test_links_lead_to_files_and_headings(name):
    page = Page(name)

    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        file = page.path.parent / path if path else page.path
        return file.exists() and (not anchor or anchor in Page(file).anchors)

    assert [it for it in page.links if "://" not in it and not leads_somewhere(it)] == []


@pytest.mark.parametrize("name", NAMES)
def test_commands_have_the_options_that_they_are_shown_with(name):
    page = Page(name)
    lines = [*page.code_spans, *(line for block in page.blocks for line in block.commands)]
    shown = [command for line in lines for command in _COMMAND.findall(line)]

    assert [command for command in shown if not is_understood(command)] == []


@pytest.mark.parametrize("text", ["rnu", "runs lsit", "run a --confg 1", "lite . [--prot 1]"])
def test_a_misspelt_command_would_be_noticed(text):
    assert not is_understood(text)


def test_the_yaml_files_that_are_shown_are_valid(tmp_path):
    blocks = (block for name in NAMES for block in Page(name).blocks)
    shown = [block for block in blocks if block.file in (PROJECT_FILE, WORKSPACE_FILE)]

    assert shown
    for block in shown:
        files = {"dag.py": DAG, block.file: block.text}
        assert validate(write_files(tmp_path / block.place, files)).errors == []


def test_the_index_has_every_page():
    pages = {name.removeprefix("docs/") for name in NAMES if not name.endswith("README.md")}

    assert pages - set(Page("docs/README.md").links) == set()


def test_the_list_of_commands_has_every_one():
    listed = Page("docs/cli.md").code_spans
    commands = set(leaves("", command_line())) - {"lite start"}  # `lite` alone starts it

    assert "runs why" in commands
    assert [it for it in commands if not any(f"{x} ".startswith(f"{it} ") for x in listed)] == []


def test_the_configuration_page_has_every_key():
    words = set(re.findall(r"\w+", " ".join(Page("docs/configuration.md").code_spans)))
    keys = {key for it in (ProjectConfig, WorkspaceConfig, Target) for key in it.__struct_fields__}

    assert keys - words == set()


@pytest.mark.parametrize("name", NAMES)
def test_the_repos_files_that_are_named_exist(name):
    folders = ("benchmarks/", "charts/", "docs/", "examples/", "scripts/", "src/")
    spans = set(Page(name).code_spans) - {"benchmarks/results.json"}  # which a run makes
    paths = [it for it in spans if it.startswith(folders) and re.fullmatch(r"[\w./-]+", it)]

    assert [path for path in paths if not (ROOT / path).exists()] == []
