"""Tells users' code from installed code, and quotes it in messages."""

import linecache
import os
import re
import tokenize
from collections.abc import Iterable
from pathlib import Path
from traceback import TracebackException, extract_tb

from dexaflow.model.errors import UserError

_OURS = f"{Path(__file__).parents[1]}/"
_STANDARD_LIBRARY = f"{Path(os.__file__).parent}/"
_LIBRARY_FOLDERS = re.compile(r"/(site-packages|dist-packages|lib/python3\.\d+)(/|$)")
_NOT_INSTALLED = (
    ". If it is a library, add it to `dependencies` in dexaflow.yaml, or to requirements.txt."
)


def is_users(path: str, dags_folder: str) -> bool:
    """Libraries are known by the look of their path, which holds for any environment."""
    if path.startswith(("<", _OURS)):
        return False
    if path.startswith(f"{dags_folder}/"):
        return not _LIBRARY_FOLDERS.search(path, len(dags_folder))
    return not path.startswith(_STANDARD_LIBRARY) and not _LIBRARY_FOLDERS.search(path)


def read_source(path: Path) -> str:
    """For people to read. It is empty for what is not Python text, such as an archive."""
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError):
        return ""


def shown_path(path: str, root: str) -> str:
    return path.removeprefix(f"{root}/")


def quote_frames(frames: Iterable[tuple[str, int, str]], root: str) -> str:
    """As a traceback shows them, from the file, line and name of each."""
    quoted = []
    for file, line, name in frames:
        linecache.checkcache(file)
        text = linecache.getline(file, line).strip()
        quoted.append(f'  File "{shown_path(file, root)}", line {line}, in {name}\n    {text}\n')
    return "".join(["Traceback (most recent call last):\n", *quoted]) if quoted else ""


def explain(error: BaseException, root: str, dags_folder: str) -> str:
    """A traceback with only the user's own lines."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, SystemExit):
        frames = _users_frames(error, dags_folder)
        return f"{quote_frames(frames, root)}The import called sys.exit({error.code!r})."
    summary = TracebackException.from_exception(error)
    link: TracebackException | None = summary
    while link:
        link.stack[:] = [frame for frame in link.stack if is_users(frame.filename, dags_folder)]
        link = link.__cause__ or link.__context__
    text = "".join(summary.format()).replace(f'File "{root}/', 'File "').rstrip()
    return text + _NOT_INSTALLED if _could_be_installed(error) else text


def _could_be_installed(error: BaseException) -> bool:
    """Of a package that is there, only a provider can be missing and installed by itself."""
    name = error.name if isinstance(error, ModuleNotFoundError) else None
    return name is not None and ("." not in name or name.startswith("airflow.providers."))


def line_in(path: Path, error: BaseException) -> int | None:
    """The line of this file at which the error arose."""
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return error.lineno
    frames = _users_frames(error, str(path.parent))
    return next((line for file, line, _ in reversed(frames) if file == str(path)), None)


def _users_frames(error: BaseException, dags_folder: str) -> list[tuple[str, int, str]]:
    frames = extract_tb(error.__traceback__)
    own = (frame for frame in frames if is_users(frame.filename, dags_folder))
    return [(frame.filename, frame.lineno or 0, frame.name) for frame in own]
