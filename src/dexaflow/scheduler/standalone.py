"""Starts a scheduler for one project and one command, with a store and an agent of its own.

Importing Airflow is the longest part, so the agent is set to it before the scheduler is even
imported. Keep this module's own imports light.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from dexaflow.executors.local import LocalExecutor
from dexaflow.runtime.agent.address import HeadStart
from dexaflow.workspace import Project
from dexaflow.workspace.codebase import codebase_of
from dexaflow.workspace.environments import prepare_environment

if TYPE_CHECKING:
    from dexaflow.scheduler.one_project import OneProject
    from dexaflow.store import Store

Notify = Callable[[str], None]


@asynccontextmanager
async def standalone(
    project: Project, folder: Path, notify: Notify, store: "Store | None" = None
) -> AsyncIterator["OneProject"]:
    """Records in `folder`. Nothing starts by itself here: no schedule, and no asset's consumer."""
    if project.ignored_settings:
        notify(f"These Airflow settings have no effect here: {', '.join(project.ignored_settings)}")
    environment = await prepare_environment(project, notify)
    for warning in environment.warnings:
        notify(str(warning))
    settings = structs.replace(project.settings, use_job_schedule=False)
    codebase = codebase_of(project, environment)
    executor = LocalExecutor(folder, settings.parallelism, outlives_control_plane=False)
    with executor.head_start(HeadStart(codebase, settings)):
        from dexaflow.scheduler.one_project import one_project

        with one_project(project, settings, folder, notify, store) as local:
            local.scheduler.serve(codebase)
            async with local.scheduler.running(executor):
                yield local
