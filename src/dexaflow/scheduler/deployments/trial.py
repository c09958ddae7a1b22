"""Importing all of a bundle's Dag files, before any of it counts."""

import asyncio
from dataclasses import dataclass

from dexaflow.model.codebase import ParsedDag, ParsedFile
from dexaflow.model.dag import Origin
from dexaflow.model.errors import UserError
from dexaflow.scheduler.deployments.shelf import Loaded, Shelf
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.projects import parse


@dataclass(frozen=True)
class Trial:
    loaded: Loaded
    files: dict[Origin, ParsedFile]

    @property
    def dags(self) -> list[tuple[Origin, ParsedDag]]:
        return [(origin, dag) for origin, file in self.files.items() for dag in file.dags]


async def try_out(
    scheduler: Scheduler, shelf: Shelf, digest: str, lane: asyncio.Semaphore
) -> Trial:
    """Raises `UserError` unless every file loads."""

    async def parsed(origin: Origin) -> ParsedFile:
        async with lane:
            return await parse(scheduler, origin)

    loaded = await asyncio.shield(shelf.load(digest))
    origins = list(loaded.files)
    trial = Trial(
        loaded, dict(zip(origins, await asyncio.gather(*map(parsed, origins)), strict=True))
    )
    name = loaded.project.name
    errors = [
        f"{name}/{origin.file} does not load on the server.\n{file.error.rstrip()}"
        for origin, file in trial.files.items()
        if file.error
    ]
    if errors:
        # As the user knows the files, and not where they were unpacked.
        raise UserError("\n\n".join(errors).replace(f"{loaded.project.workspace_root}/", ""))
    if not trial.dags:
        raise UserError(f"There is no Dag in {name}, as the server imports it.")
    return trial
