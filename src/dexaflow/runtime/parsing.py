"""Turns a loaded Dag file into plain data."""

from msgspec.structs import replace

from dexaflow.model.codebase import ParsedDag, ParsedFile
from dexaflow.runtime.describe import describe_dag, digest, warnings_of
from dexaflow.runtime.loading import DagFile
from dexaflow.runtime.overrides import alerts_of
from dexaflow.runtime.source import read_source


def describe_file(loaded: DagFile) -> ParsedFile:
    """A Dag that cannot be described is left out, and gives the file an error."""
    dags = []
    for dag_id, dag in loaded.dags.items():
        try:
            spec = replace(describe_dag(dag), alerts=alerts_of(loaded.codebase.overrides, dag_id))
            notes = (*loaded.warnings[dag_id], *warnings_of(dag))
            dags.append(ParsedDag(spec, digest(spec), notes))
        except Exception as error:
            loaded.note(error)
    return ParsedFile(
        dags=tuple(dags),
        error="\n\n".join(problem.message for problem in loaded.problems) or None,
        error_line=next((problem.line for problem in loaded.problems), None),
        source=read_source(loaded.path),
    )
