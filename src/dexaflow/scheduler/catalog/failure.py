"""An import error that no Dag file caused: bad YAML, or a failed install."""

from pathlib import Path

from dexaflow.model.codebase import ParsedFile
from dexaflow.model.dag import Origin
from dexaflow.model.errors import UserError
from dexaflow.scheduler.catalog.context import LoadContext, log
from dexaflow.workspace import InvalidFilesError, Problem


class Failure:
    """There may be one or none at any time. The store follows."""

    def __init__(self, context: LoadContext, project: str) -> None:
        self.problems: tuple[Problem, ...] = ()
        self.origin: Origin | None = None
        self._context = context
        self._project = project

    def __bool__(self) -> bool:
        return bool(self.problems)

    def set(self, error: UserError, file: Path) -> None:
        """`file` is blamed, unless the error names its own."""
        named = error.problems if isinstance(error, InvalidFilesError) else ()
        problems = named or (Problem(file, None, str(error)),)
        if problems == self.problems:
            return
        origin = Origin(project=self._project, file=(problems[0].file or file).name)
        if origin != self.origin:
            self.clear()
        self.problems, self.origin = problems, origin
        parsed = ParsedFile(error=str(error), error_line=problems[0].line)
        self._context.register_until_committed(origin, parsed)
        log.warning("✗ %s does not load\n%s", self._project, error)

    def clear(self) -> None:
        if self.origin:
            self._context.forget(self.origin)
        self.problems, self.origin = (), None
