"""Importing all of a bundle's Dag files, before any of it counts."""

import asyncio
from dataclasses import dataclass

from dexaflow.model.codebase import ParsedDag, ParsedFile
from dexaflow.model.dag import Origin
from dexaflow.model.errors import UserError
from dexaflow.scheduler.deployments.bundle_cache import BundleCache, LoadedBundle
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.projects import parse


@dataclass(frozen=True)
class ParsedBundle:
    loaded: LoadedBundle
    files: dict[Origin, ParsedFile]

    @property
    def dags(self) -> list[tuple[Origin, ParsedDag]]:
        return [(origin, dag) for origin, file in self.files.items() for dag in file.dags]


async def parse_bundle(
    scheduler: Scheduler, cache: BundleCache, digest: str, lane: asyncio.Semaphore
) -> ParsedBundle:
    """Raises `UserError` unless every file loads."""

    async def parsed(origin: Origin) -> ParsedFile:
        async with lane:
            return await parse(scheduler, origin)

    loaded = await asyncio.shield(cache.load(digest))
    origins = list(loaded.files)
    bundle = ParsedBundle(
        loaded, dict(zip(origins, await asyncio.gather(*map(parsed, origins)), strict=True))
    )
    name = loaded.project.name
    errors = [
        f"{name}/{origin.file} does not load on the server.\n{file.error.rstrip()}"
        for origin, file in bundle.files.items()
        if file.error
    ]
    if errors:
        # As the user knows the files, and not where they were unpacked.
        raise UserError("\n\n".join(errors).replace(f"{loaded.project.workspace_root}/", ""))
    if not bundle.dags:
        raise UserError(f"There is no Dag in {name}, as the server imports it.")
    return bundle
