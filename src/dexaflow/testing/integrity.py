"""The checks that need no tests: each Dag file loads, quickly, and no two share a Dag id."""

from pathlib import Path

from msgspec import Struct

from dexaflow.model.codebase import ParsedFile
from dexaflow.scheduler.import_check import check_imports
from dexaflow.scheduler.standalone import Notify
from dexaflow.workspace import BrokenProject, Problem, Project

_NOTICEABLE_SECONDS = 2.0


class Check(Struct, frozen=True):
    subject: Path
    """A Dag file, or a project that could not be set up."""
    seconds: float
    problems: list[Problem]


def check_integrity(
    projects: list[Project | BrokenProject], most_seconds: float, notify: Notify
) -> list[Check]:
    """Each file is imported as Lite would: in a process of its own, in its own environment."""
    parsed, problems = check_imports(projects, notify)
    for file, result in parsed.items():
        took = f"its import took {result.duration:.1f} s"
        if result.duration > most_seconds and not result.error:
            message = (
                f"{took}, and the limit is {most_seconds:g} s. Move slow work and heavy imports "
                "into the tasks, or raise --max-import-seconds."
            )
            problems.append(Problem(file, None, message))
        elif result.duration > _NOTICEABLE_SECONDS and not result.error:
            notify(f"warning: {Problem(file, None, took)}, which is slow.")
    subjects = {problem.file for problem in problems if problem.file} | parsed.keys()
    return [
        Check(
            subject,
            parsed.get(subject, ParsedFile()).duration,
            [problem for problem in problems if problem.file == subject],
        )
        for subject in sorted(subjects)
    ]
