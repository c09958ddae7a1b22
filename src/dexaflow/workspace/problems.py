"""Faults in the user's files, each with its place, so that all can be shown at once."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from dexaflow.model.errors import UserError

MAX_FILE_BYTES = 1024 * 1024


class Problem(Struct, frozen=True):
    file: Path | None  # None for an environment variable
    line: int | None
    message: str

    def __str__(self) -> str:
        line = f":{self.line}" if self.line else ""
        return f"{shown(self.file)}{line}: {self.message}" if self.file else self.message


class InvalidFilesError(UserError):
    """Its message has a line for each problem."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def shown(path: Path) -> str:
    """The path as the user would type it here."""
    try:
        return str(path.relative_to(Path.cwd()))
    except (ValueError, FileNotFoundError):  # Lite may outlive the folder that it started in.
        return str(path)


def quoted(text: str) -> str:
    """Users' text for a message: short, on one line, and inert in a terminal."""
    return f'"{repr(text[:80])[1:-1]}{"…" if len(text) > 80 else ""}"'


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that follows a misspelling: the nearest right word, or else all of them."""
    choices = {choice.lower(): choice for choice in sorted(known)}
    if nearest := get_close_matches(word[:80].lower(), choices, n=1):
        return f'Did you mean "{choices[nearest[0]]}"?'
    return f"Use one of: {', '.join(choices.values())}."


def read_text(file: Path) -> str:
    """A configuration file's text, without a BOM and with plain line ends."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InvalidFilesError(Problem(file, None, "the file is over the limit of 1 MiB."))
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem(file, line, "this is not UTF-8. Save the file as UTF-8.")
    except OSError as error:
        problem = Problem(file, None, f"cannot be read: {error.strerror}.")
    raise InvalidFilesError(problem)
