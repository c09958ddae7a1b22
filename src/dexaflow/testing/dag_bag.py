"""`DagBag`, with Lite's rules for finding and loading files, and no database."""

import logging
import os
import sys
import time
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from dexaflow.model.codebase import Codebase
from dexaflow.runtime.inline import dags
from dexaflow.testing import active_project
from dexaflow.workspace import BrokenProject, find_dag_files, find_workspace
from dexaflow.workspace.layout import existing

_FOLDER_SETTING = "AIRFLOW__CORE__DAGS_FOLDER"


class FileLoadStat(NamedTuple):
    file: str
    duration: timedelta
    dag_num: int
    task_num: int
    dags: str


class DagBag:
    """The Dags of a folder or a file. With neither, those of the project that the process is in.

    Airflow's example Dags are never added, and its other options have nothing to act on.
    """

    log = logging.getLogger("airflow.dag_processing.dagbag.DagBag")

    def __init__(
        self,
        dag_folder: str | os.PathLike[str] | None = None,
        include_examples: object = False,
        safe_mode: object = None,
        *,
        collect_dags: bool = True,
        bundle_path: str | os.PathLike[str] | None = None,
        bundle_name: object = None,
        known_pools: object = None,
        load_op_links: object = None,
        read_dags_from_db: object = None,
        parse_lang_sdk_files: object = None,
    ) -> None:
        self.dags: dict[str, Any] = {}
        self.import_errors: dict[str, str] = {}
        self.captured_warnings: dict[str, tuple[str, ...]] = {}
        self.dagbag_stats: list[FileLoadStat] = []
        self.bundle_path = bundle_path
        self.dag_folder, self._scope = (dag_folder, dag_folder) if dag_folder else _default()
        if collect_dags:
            self.collect_dags(safe_mode=safe_mode)

    @property
    def dag_ids(self) -> list[str]:
        return list(self.dags)

    def size(self) -> int:
        return len(self.dags)

    def get_dag(self, dag_id: str, session: object = None) -> Any:
        return self.dags.get(dag_id)

    def collect_dags(
        self,
        dag_folder: str | os.PathLike[str] | None = None,
        only_if_updated: object = True,
        include_examples: object = False,
        safe_mode: object = None,
    ) -> None:
        scope = Path(dag_folder or self._scope).expanduser()
        if not scope.exists():
            self.log.warning("There is no file or folder %s, so it gives no Dags.", scope)
            return
        for file in self._files_in(existing(scope), safe_mode):
            self.process_file(file)
        self.dagbag_stats.sort(key=lambda stat: stat.duration, reverse=True)

    def process_file(
        self,
        filepath: str | os.PathLike[str],
        only_if_updated: object = True,
        safe_mode: object = True,
    ) -> list[Any]:
        file, began = Path(filepath).absolute(), time.monotonic()
        with active_project.activated(file) as codebase:
            loaded = dags.load(_holding(codebase, file), file)
        problems = [problem.message for problem in loaded.problems]
        found = []
        for dag in loaded.dags.values():
            try:
                self.bag_dag(dag)
                found.append(dag)
            except ValueError as duplicate:
                problems.append(str(duplicate))
        self._note(file, problems)
        if notes := tuple(note for notes in loaded.warnings.values() for note in notes):
            self.captured_warnings[str(file)] = notes
        self.dagbag_stats.append(
            FileLoadStat(
                file=os.path.relpath(file, self.dag_folder),
                duration=timedelta(seconds=time.monotonic() - began),
                dag_num=len(found),
                task_num=sum(len(dag.task_dict) for dag in found),
                dags=str([dag.dag_id for dag in found]),
            )
        )
        return found

    def bag_dag(self, dag: Any) -> None:
        dag.check_cycle()
        if (first := self.dags.get(dag.dag_id)) and first.fileloc != dag.fileloc:
            raise ValueError(
                f"AirflowDagDuplicatedIdException: the Dag {dag.dag_id!r} is also found in "
                f"{first.fileloc}. Rename one of them."
            )
        self.dags[dag.dag_id] = dag

    def dagbag_report(self) -> str:
        return "\n".join(
            f"{stat.duration.total_seconds():8.3f} s  {stat.file}  {stat.dags}"
            for stat in self.dagbag_stats
        )

    def _files_in(self, scope: Path, safe_mode: object) -> list[Path]:
        if scope.is_file():
            return [scope]
        workspace = find_workspace(scope)
        if isinstance(safe_mode, bool) and safe_mode != workspace.settings.dag_discovery_safe_mode:
            settings = structs.replace(workspace.settings, dag_discovery_safe_mode=safe_mode)
            is_default = scope == Path(self._scope)
            return find_dag_files(Path(self.dag_folder) if is_default else scope, settings)
        files: list[Path] = []
        for project in workspace.projects(scope):
            if isinstance(project, BrokenProject):
                self._note(project.root, [str(project.error)])
            else:
                files += [file for file in project.dag_files if file.is_relative_to(scope)]
        is_projects_own = scope == active_project.place_of(scope).root or self.import_errors
        return files if files or is_projects_own else find_dag_files(scope, workspace.settings)

    def _note(self, file: Path, problems: list[str]) -> None:
        is_in_bundle = self.bundle_path and file.is_relative_to(self.bundle_path)
        name = os.path.relpath(file, self.bundle_path) if is_in_bundle else str(file)
        self.import_errors.pop(name, None)
        if problems:
            self.import_errors[name] = message = "\n\n".join(problems)
            self.log.error("Failed to import %s: %s", name, message)


def _default() -> tuple[str, str]:
    """The folder of Dags, and the one to search, which for a workspace holds all its projects."""
    with active_project.activated(active_project.current().root) as codebase:
        chosen = os.environ.get(_FOLDER_SETTING, codebase.dags_folder)
        return chosen, (codebase.root if chosen == codebase.dags_folder else chosen)


def _holding(codebase: Codebase, file: Path) -> Codebase:
    """A file outside the project's Dags folder has its own, and imports what lies beside it."""
    if not file.is_relative_to(codebase.dags_folder):
        codebase = structs.replace(codebase, dags_folder=str(file.parent))
    if codebase.dags_folder not in sys.path:
        sys.path.append(codebase.dags_folder)
    return codebase
