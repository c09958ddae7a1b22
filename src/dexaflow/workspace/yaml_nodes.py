"""Parses YAML into nodes, which know their lines and keep each scalar as it was written."""

from pathlib import Path

import yaml

from dexaflow.workspace.problems import InvalidFilesError, Problem, read_text

MAX_DEPTH = 32
MAX_VALUES = 50_000


def parse_yaml(file: Path) -> yaml.Node | None:
    """The file's one document, or None if it has none."""
    text = read_text(file)
    try:
        _check_limits(file, text)
        node: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        raise InvalidFilesError(_syntax_problem(file, text, error)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InvalidFilesError(Problem(file, line, f"invalid YAML: {error.reason}.")) from None
    return node


def _check_limits(file: Path, text: str) -> None:
    """Measures the document as it would be with its aliases written out, without building it."""
    total = 0
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CSafeLoader):
        match event:
            case yaml.CollectionStartEvent():
                unclosed.append((event.anchor, total))
                sizes[event.anchor] = MAX_VALUES  # an alias from within would never end
                total += 1
            case yaml.CollectionEndEvent():
                anchor, start = unclosed.pop()
                sizes[anchor] = total - start
            case yaml.AliasEvent():
                total += sizes.get(event.anchor, 1)
            case yaml.ScalarEvent():
                total += 1
        if len(unclosed) > MAX_DEPTH or total > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels of nesting and {MAX_VALUES:,} values, aliases included"
            message = f"the file is over the limits of {limits}."
            line = event.start_mark.line + 1 if event.start_mark else None
            raise InvalidFilesError(Problem(file, line, message))


def _syntax_problem(file: Path, text: str, error: yaml.MarkedYAMLError) -> Problem:
    lines = text.rstrip("\n").split("\n")
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    message = f"invalid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context}, from line {error.context_mark.line + 1})"
    if lines[index].lstrip(" ").startswith("\t"):
        message += ". Indent with spaces, not tabs"
    elif "\N{NO-BREAK SPACE}" in text:
        line = text.count("\n", 0, text.index("\N{NO-BREAK SPACE}")) + 1
        message += f". Line {line} has a no-break space: type a plain one in its place"
    elif lines[index].startswith("```"):
        message += ". Remove the ``` lines"
    elif lines[index].count(": ") > 1 and "mapping values" in str(error.problem):
        message += '. Put a value that holds ": " in quotes'
    return Problem(file, index + 1, f"{message}.")
