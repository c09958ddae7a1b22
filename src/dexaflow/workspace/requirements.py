"""A project's requirements, as lines that remember where they were written."""

import re
from pathlib import Path

from msgspec import Struct

from dexaflow.workspace.problems import Problem, read_text

REQUIREMENTS_FILE = "requirements.txt"


class RequirementLine(Struct, frozen=True):
    """One line in the syntax of requirements.txt. Paths in it start from its file's folder."""

    text: str
    file: Path
    line: int

    def problem(self, message: str) -> Problem:
        return Problem(self.file, self.line, message)


def read_requirements(file: Path) -> tuple[RequirementLine, ...]:
    """The file's lines, joined where a backslash continues them, without comments."""
    lines = []
    text, first = "", 0
    for number, physical in enumerate([*read_text(file).split("\n"), ""], start=1):
        first = first or number
        text += re.sub(r"(^|\s)#.*", "", physical).rstrip()
        if text.endswith("\\"):
            text = text[:-1]
            continue
        if text.strip():
            lines.append(RequirementLine(text.strip(), file, first))
        text, first = "", 0
    return tuple(lines)
