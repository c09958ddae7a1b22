"""What a command does with its own scheduler: load a project's Dags, and run one."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dexaflow.model.changes import StoredRun
from dexaflow.model.codebase import ParsedFile
from dexaflow.model.commands import TriggerRun
from dexaflow.model.errors import UserError
from dexaflow.model.run import Pool
from dexaflow.model.settings import Settings
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import SchedulingState
from dexaflow.scheduler import single_run
from dexaflow.scheduler.local_state import LOGS_FOLDER, STORE_FILE, WorkspaceState
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.projects import HOW_TO_DECLARE, origin_of, parse, registration
from dexaflow.scheduler.standalone import Notify
from dexaflow.store import Logs, Store
from dexaflow.store.secret_keys import check_keys
from dexaflow.workspace import Project, find_project
from dexaflow.workspace.astro import read_airflow_settings
from dexaflow.workspace.problems import suggestion

_TRIGGERING_OPERATOR = "TriggerDagRunOperator"


@dataclass
class OneProject:
    project: Project
    scheduler: Scheduler
    store: Store
    shared: Store
    """The workspace's, for its Variables, Connections and the sizes of its pools."""
    notify: Notify
    pools: Sequence[Pool]
    """Those of airflow_settings.yaml."""

    async def parse(self, files: Sequence[Path]) -> dict[Path, ParsedFile]:
        origins = [origin_of(self.project, file) for file in files]
        parsed = await asyncio.gather(*(parse(self.scheduler, origin) for origin in origins))
        return dict(zip(files, parsed, strict=True))

    async def load(self, dag_id: str | None) -> DagSpec:
        """Make a Dag ready to run, with those that it could trigger."""
        files = await self.parse(self.project.dag_files)
        spec = _choose(files, dag_id)
        if any(task.operator_class == _TRIGGERING_OPERATOR for task in spec.tasks):
            files = await self.parse(self._other_files()) | files
        await self.register(files)
        for dag in (dag for file in files.values() for dag in file.dags if dag.spec is spec):
            for warning in dag.warnings:
                self.notify(warning)
        return spec

    async def register(self, files: dict[Path, ParsedFile]) -> None:
        dags = [
            registration(dag, parsed, origin_of(self.project, file), "", SchedulingState.ACTIVE)
            for file, parsed in files.items()
            for dag in parsed.dags
        ]
        with self.shared.transaction() as transaction:
            pools = transaction.all(Pool)
        await single_run.register(self.scheduler, dags, [*pools, *self.pools])

    async def run(self, trigger: TriggerRun) -> StoredRun:
        return await single_run.run_to_end(self.scheduler, trigger)

    def _other_files(self) -> list[Path]:
        return [
            file
            for file in find_project(self.project.root).dag_files
            if file.is_relative_to(self.project.dags_folder) and file not in self.project.dag_files
        ]


@contextmanager
def one_project(
    project: Project, settings: Settings, folder: Path, notify: Notify, store: Store | None
) -> Iterator[OneProject]:
    astro = read_airflow_settings(project.workspace_root)
    workspace = WorkspaceState(project.workspace_root)
    with (
        closing(workspace.open_store()) as shared,
        closing(store or Store.at(folder / STORE_FILE, workspace.secret_keys)) as store,
    ):
        check_keys(shared)
        with shared.transaction() as transaction:
            transaction.apply(astro.secrets())
        scheduler = Scheduler(store, Logs(folder / LOGS_FOLDER), settings, secrets=shared)
        yield OneProject(project, scheduler, store, shared, notify, astro.pools)


def _choose(files: dict[Path, ParsedFile], dag_id: str | None) -> DagSpec:
    found = [(file, dag.spec) for file, parsed in files.items() for dag in parsed.dags]
    wanted = [(file, spec) for file, spec in found if dag_id in (None, spec.dag_id)]
    errors = [
        f"{file} does not load.\n{parsed.error}" for file, parsed in files.items() if parsed.error
    ]
    # A broken file may well hold the Dag that was meant, unless that was named and found.
    if errors and not (dag_id and wanted):
        raise UserError("\n\n".join(errors))
    if len(wanted) == 1:
        return wanted[0][1]
    ids = sorted({spec.dag_id for _, spec in found})
    if not found:
        where = ", ".join(map(str, files)) or "this folder"
        raise UserError(f"There is no Dag in {where}. {HOW_TO_DECLARE}")
    if not wanted:
        raise UserError(f"There is no Dag {dag_id!r}. {suggestion(dag_id or '', ids)}")
    if dag_id or len(ids) == 1:
        places = " and in ".join(str(file) for file, _ in wanted)
        raise UserError(f"Dag {wanted[0][1].dag_id!r} is declared in {places}. Rename one of them.")
    raise UserError(f"There are {len(ids)} Dags: {', '.join(ids)}. Choose one with --dag.")
