"""The Python environment of a project: Dexaflow's own, or one from uv that equal projects share."""

import asyncio
import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from dexaflow.model.errors import UserError, os_errors_as
from dexaflow.model.image import Platform
from dexaflow.workspace.environment_folders import READY, building, hold, remove_unused
from dexaflow.workspace.home import dexaflow_home
from dexaflow.workspace.project import Project

if TYPE_CHECKING:
    from dexaflow.workspace.environment_build import Recipe

Progress = Callable[[str], None]

OWN_KEY = "dexaflow"

# Python versions that could not be had, with the cause, so that each reload does not try again.
_unavailable: dict[str, str] = {}


class Environment(Struct, frozen=True, weakref=True):
    """Its folder is not removed while this exists."""

    key: str  # equal for projects that share it
    python: Path  # can import `dexaflow`, Airflow and the project's dependencies
    warnings: tuple[str, ...] = ()

    def activated(self, environ: Mapping[str, str]) -> dict[str, str]:
        """`environ` with this environment's commands first on the PATH, for Bash tasks."""
        path = os.pathsep.join([str(self.python.parent), environ.get("PATH", os.defpath)])
        return {**environ, "PATH": path}


class _NotBuiltError(Exception):
    pass


async def prepare_environment(
    project: Project, on_progress: Progress | None = None, *, may_build: bool = True
) -> Environment:
    """Builds it first, if need be, and tells `on_progress` of that line by line.

    Cancelling stops the build. A failed one raises `UserError`, and is tried again next time.
    """
    version = _other_python(project)
    if not version and not project.requirements:
        return Environment(OWN_KEY, Path(sys.executable))

    # Most projects have returned by now, and never pay for these imports.
    from dexaflow.workspace.environment_build import Recipe
    from dexaflow.workspace.install_plan import plan_install

    plan = await asyncio.to_thread(plan_install, project.requirements)
    recipe = Recipe(version, plan, project.environ)
    warnings = tuple(map(str, plan.warnings))
    if plan.packages or (version and version not in _unavailable):
        try:
            return await _built(recipe, on_progress or (lambda _: None), may_build, warnings)
        except UserError as error:
            if plan.packages or not version:
                raise UserError(
                    f"Cannot set up the environment of {project.name}. {error}"
                ) from None
            _unavailable[version] = str(error)
    if version:
        instead = f"{project.name} runs on Python {platform.python_version()}, not {version}."
        warnings += (f"{instead} {_unavailable[version]}",)
    return Environment(OWN_KEY, Path(sys.executable), warnings)


async def foreign_environment(
    target: Platform, project: Project | None, pins: Sequence[str], on_progress: Progress
) -> Environment:
    """One that cannot run here, with that platform's wheels. Without a project, Dexaflow's own."""
    from dexaflow.workspace.environment_build import Recipe
    from dexaflow.workspace.install_plan import plan_install

    plan = plan_install(project.requirements if project else ())
    plan.constraints.extend(pins)
    version, environ = (_other_python(project), project.environ) if project else (None, os.environ)
    try:
        return await _built(Recipe(version, plan, environ, target), on_progress, may_build=True)
    except UserError as error:
        raise UserError(f"Cannot get the packages for {target}. {error}") from None


async def environment_at_hand(project: Project) -> Environment | None:
    """Its environment, unless that would have to be built first."""
    try:
        return await prepare_environment(project, may_build=False)
    except (_NotBuiltError, UserError):
        return None


def _other_python(project: Project) -> str | None:
    version = project.python_version
    return None if f"{platform.python_version()}.".startswith(f"{version}.") else version


async def _built(
    recipe: "Recipe", on_progress: Progress, may_build: bool, warnings: tuple[str, ...] = ()
) -> Environment:
    key = hashlib.sha256((await asyncio.to_thread(recipe.facts)).encode()).hexdigest()[:16]
    folder = dexaflow_home() / "environments" / key
    environment = Environment(key, folder / "bin" / "python", warnings)
    if hold(folder, environment):
        return environment
    if not may_build:
        raise _NotBuiltError
    # It is built in its final place, since scripts and bytecode hold their own paths.
    with os_errors_as(f"Writing to {folder} failed"):
        async with building(folder, on_progress) as lock:
            if not hold(folder, environment):
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
                await recipe.build(folder, lock, on_progress)
                (folder / READY).touch()
                hold(folder, environment)
        # Old ones make way for it.
        await asyncio.to_thread(remove_unused, folder.parent)
    return environment
