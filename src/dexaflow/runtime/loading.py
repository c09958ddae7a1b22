"""Imports a Dag file, and prepares its Dags as Airflow's `DagBag` does."""

import importlib.util
import os
import sys
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import structlog
from airflow import settings
from airflow.dag_processing.bundles.local import LocalDagBundle
from airflow.exceptions import AirflowClusterPolicySkipDag
from airflow.sdk import DAG
from airflow.sdk._shared.module_loading.dag_file import (
    get_unique_dag_module_name,
    might_contain_dag_via_default_heuristic,
)
from airflow.sdk.configuration import conf
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow.sdk.execution_time import task_runner

from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import UserError
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.describe.timetable import describe_timetable
from dexaflow.runtime.overrides import apply_overrides, applying_defaults
from dexaflow.runtime.source import explain, line_in


@dataclass(frozen=True)
class Problem:
    message: str
    line: int | None = None


@dataclass
class DagFile:
    codebase: Codebase
    path: Path
    bundle: Any
    """The SDK's idea of the Dags folder."""
    dags: dict[str, Any] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    """Why the import failed, or why one of its Dags is left out."""

    def dag(self, dag_id: str) -> Any:
        if dag_id in self.dags:
            return self.dags[dag_id]
        reasons = [problem.message for problem in self.problems]
        raise UserError(
            "\n".join([f"{self.path.name} does not give the Dag {dag_id!r}.", *reasons])
        )

    def note(self, error: BaseException) -> None:
        message = explain(error, self.codebase.root, self.codebase.dags_folder)
        self.problems.append(Problem(message, line_in(self.path, error)))


def load_file(codebase: Codebase, file: str) -> DagFile:
    """`file` is relative to the Dags folder. The codebase's import path must be in effect."""
    path = Path(codebase.dags_folder, file)
    loaded = DagFile(codebase, path, LocalDagBundle(name=codebase.key, path=codebase.dags_folder))
    try:
        sdk_patches.load_plugins()
        with applying_defaults(codebase.overrides):
            found = _import(path)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        loaded.note(error)
        return loaded
    for dag, location in found:
        try:
            loaded.warnings[dag.dag_id] = _prepare(dag, location, codebase)
            loaded.dags[dag.dag_id] = dag
        except AirflowClusterPolicySkipDag:
            continue
        except Exception as error:
            loaded.note(error)
    _warn_if_renamed(loaded)
    return loaded


def _warn_if_renamed(loaded: DagFile) -> None:
    """A project's only Dag would lose its retries and alerts without a word."""
    wanted = loaded.codebase.overrides.dag_id
    if wanted and wanted not in loaded.dags and loaded.path.stem == "dag":
        for notes in loaded.warnings.values():
            notes.append(f"dexaflow.yaml does not apply to this Dag: its dag_id is {wanted!r}.")


def import_time_limit(path: Path) -> float | None:
    seconds = float(settings.get_dagbag_import_timeout(str(path)))
    return seconds if seconds > 0 else None


def _import(path: Path) -> list[tuple[Any, str]]:
    """Each Dag, and where it is declared."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    return [
        (dag, location) for location, source in _sources(path) for dag in _execute(location, source)
    ]


def _sources(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.suffix.lower() != ".zip":
        yield str(path), path.read_bytes()
        return
    if str(path) not in sys.path:
        sys.path.insert(0, str(path))
    takes_all = not conf.getboolean("core", "dag_discovery_safe_mode")
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            is_source = name.endswith(".py") and not name.startswith("__MACOSX/")
            if is_source and (takes_all or might_contain_dag_via_default_heuristic(name, archive)):
                yield f"{path}/{name}", archive.read(name)


def _execute(location: str, source: bytes) -> list[Any]:
    """Always from the source: bytecode cannot tell two edits in one second apart."""
    module = _new_module(location)
    DagContext.autoregistered_dags.clear()
    DagContext.current_autoregister_module_name = module.__name__
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, location, "exec", dont_inherit=True), vars(module))
        registered = sorted((dag for dag, _ in DagContext.autoregistered_dags), key=_dag_id)
    except BaseException:
        sys.modules.pop(module.__name__, None)
        raise
    finally:
        DagContext.current_autoregister_module_name = None
        DagContext.autoregistered_dags.clear()
    named = [value for value in vars(module).values() if issubclass(type(value), DAG)]
    return list({id(dag): dag for dag in (*registered, *named)}.values())


def _dag_id(dag: Any) -> str:
    return str(dag.dag_id)


def _new_module(location: str) -> ModuleType:
    name = get_unique_dag_module_name(location)
    spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, location))
    assert spec
    return importlib.util.module_from_spec(spec)


def _prepare(dag: Any, location: str, codebase: Codebase) -> list[str]:
    """Gives warnings."""
    dag.fileloc, dag.bundle_name = location, codebase.key
    dag.relative_fileloc = os.path.relpath(location, codebase.dags_folder)
    notes = apply_overrides(codebase.overrides, dag)
    try:
        dag.validate()
    except Exception:
        describe_timetable(dag)  # If the schedule is at fault, this says so more clearly.
        raise
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dag.check_cycle()
    dag.resolve_template_files()
    settings.dag_policy(dag)
    for task in dag.tasks:
        settings.task_policy(task)
    task_runner.check_xcom_backend_supports_loops(dag)
    task_runner._register_deserialization_allowed_classes(dag, structlog.get_logger("task"))
    return [*notes, *(str(warning.message) for warning in caught)]
