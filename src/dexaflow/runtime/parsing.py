"""Turns a loaded Dag file into plain data."""

from typing import Any

from msgspec.structs import replace

from dexaflow.model.codebase import ParsedDag, ParsedFile
from dexaflow.model.overrides import Overrides
from dexaflow.model.spec import DagSpec
from dexaflow.runtime.describe import describe_dag, digest, warnings_of
from dexaflow.runtime.describe.dag import has_import_listeners
from dexaflow.runtime.describe.pods import pod_of
from dexaflow.runtime.loading import DagFile
from dexaflow.runtime.overrides import alerts_of
from dexaflow.runtime.source import read_source


def describe_file(loaded: DagFile) -> ParsedFile:
    """A Dag that cannot be described is left out, and gives the file an error."""
    dags = []
    for dag_id, dag in loaded.dags.items():
        try:
            spec = replace(describe_dag(dag), alerts=alerts_of(loaded.codebase.overrides, dag_id))
            if loaded.codebase.image:
                spec = _with_pods(spec, dag, loaded.codebase.overrides)
            notes = (*loaded.warnings[dag_id], *warnings_of(dag))
            dags.append(ParsedDag(spec, digest(spec), notes))
        except Exception as error:
            loaded.note(error)
    return ParsedFile(
        dags=tuple(dags),
        error="\n\n".join(problem.message for problem in loaded.problems) or None,
        error_line=next((problem.line for problem in loaded.problems), None),
        source=read_source(loaded.path),
        has_import_listeners=has_import_listeners(),
    )


def _with_pods(spec: DagSpec, dag: Any, overrides: Overrides) -> DagSpec:
    tasks = (replace(it, pod=pod_of(dag.task_dict[it.task_id], overrides)) for it in spec.tasks)
    return replace(spec, tasks=tuple(tasks))
