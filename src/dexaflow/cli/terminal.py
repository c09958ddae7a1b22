"""Showing users' text on a terminal, as text."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from typing import Annotated

import typer
from msgspec import json

from dexaflow.model.errors import UserError

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

STATE_STYLES = {
    "success": "green",
    "failed": "bold red",
    "upstream_failed": "dark_orange",
    "skipped": "magenta",
    "running": "cyan",
    "up_for_retry": "yellow",
    "removed": "dim",
}


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


OutputOption = Annotated[
    Output, typer.Option("--output", "-o", help="With json, standard output holds nothing else.")
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before going ahead.")]


def printable(text: str) -> str:
    """Colours are dropped, and other control characters are spelled out."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", _COLOUR.sub("", text))


def notify(message: str) -> None:
    """For the person, and never part of a command's output."""
    print(printable(message), file=sys.stderr)


def print_json(value: object) -> None:
    """UTF-8 in any locale, and with none of the controls that JSON allows and a terminal obeys."""
    text = json.encode(value, enc_hook=os.fspath).decode()
    typer.echo(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def print_result(output: Output, value: object, text: str) -> None:
    if output is Output.JSON:
        print_json(value)
    else:
        print(printable(text), flush=True)


def print_new_password(output: Output, login: str, password: str) -> None:
    text = f"✓ Every login has ended\n    login:    {login}\n    password: {password}"
    print_result(output, {"login": login, "password": password}, text)


@contextmanager
def output_aside(output: Output) -> Iterator[None]:
    """With JSON, what this process and its children print meanwhile goes to standard error."""
    if output is Output.TEXT:
        yield
        return
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def confirm(question: str, yes: bool = False, *, even_a_script: bool = False) -> None:
    """Only a person is asked. A script has said what it wants, or else must say `--yes`."""
    if even_a_script and not (yes or sys.stdin.isatty()):
        raise UserError("There is no terminal to ask on. Add --yes to go ahead.")
    if not yes and sys.stdin.isatty() and not typer.confirm(printable(question), err=True):
        raise UserError("Nothing has changed.")


def print_listing(
    output: Output, value: object, headings: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    if output is Output.JSON:
        print_json(value)
    else:
        print_table(headings, rows)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line for each row, however long, so that it can be searched and cut."""
    lines = [
        ["" if cell is None else " ".join(printable(str(cell)).split()) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
