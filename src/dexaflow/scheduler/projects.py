"""From a project's files to what the scheduler runs."""

from hashlib import sha256
from pathlib import Path

from dexaflow.model.codebase import ParsedDag, ParsedFile
from dexaflow.model.commands import RegisterDag
from dexaflow.model.dag import Origin
from dexaflow.model.protocol import ParseFile
from dexaflow.model.states import SchedulingState
from dexaflow.scheduler.loop import Scheduler
from dexaflow.workspace import Project

HOW_TO_DECLARE = (
    "A file declares one with `with DAG(...)`, or by calling its `@dag` function at the top level."
)


def origin_of(project: Project, file: Path) -> Origin:
    return Origin(project=project.name, file=str(file.relative_to(project.dags_folder)))


async def parse(scheduler: Scheduler, origin: Origin) -> ParsedFile:
    """The scheduler must be serving the file's codebase."""
    return await scheduler.call(origin.codebase, ParseFile(origin.file), ParsedFile)


def registration(
    dag: ParsedDag,
    file: ParsedFile,
    origin: Origin,
    code_digest: str,
    state_if_new: SchedulingState | None = None,
) -> RegisterDag:
    """`code_digest` stands for the project's source and environment."""
    return RegisterDag(
        spec=dag.spec,
        digest=sha256(f"{code_digest} {dag.digest}".encode()).hexdigest(),
        origin=origin,
        source=file.source,
        parse_duration=file.duration,
        state_if_new=state_if_new,
    )
