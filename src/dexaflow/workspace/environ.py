"""The environment variables that users' code gets."""

import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from dexaflow.workspace.problems import InvalidFilesError, Problem, read_text

_OUR_SECRET = re.compile(r"DEXAFLOW_\w*(PASSWORD|SECRET|TOKEN|KEY|URL)\w*")


def user_environ(folders: Iterable[Path]) -> dict[str, str]:
    """The folders' `.env` files, later ones winning, under the real environment; no secrets."""
    environ: dict[str, str] = {}
    for folder in folders:
        if (file := folder / ".env").is_file():
            environ |= _read_dotenv(file)
    environ |= os.environ
    return {name: value for name, value in environ.items() if not is_our_secret(name)}


def is_our_secret(name: str) -> bool:
    return _OUR_SECRET.fullmatch(name) is not None


def _read_dotenv(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values, parser

    text = read_text(file)
    # The line itself is not shown, since it may hold a secret.
    if problems := [
        Problem(file, binding.original.line, "this is not NAME=value. Is a quote left open?")
        for binding in parser.parse_stream(io.StringIO(text))
        if binding.error or "\0" in binding.original.string
    ]:
        raise InvalidFilesError(*problems)
    values = dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}
