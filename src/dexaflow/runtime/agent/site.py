"""One codebase, as an agent serves it."""

from dataclasses import dataclass

from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import UserError
from dexaflow.model.settings import Settings
from dexaflow.runtime.agent.family import Family
from dexaflow.runtime.agent.libraries import Libraries
from dexaflow.runtime.agent.outbox import Outbox
from dexaflow.runtime.agent.sources import Sources
from dexaflow.runtime.agent.worker import Worker
from dexaflow.runtime.orders import Enter


@dataclass(frozen=True, eq=False)
class Site:
    """A changed codebase is a new site, so nothing that was imported for the old one is used."""

    codebase: Codebase
    family: Family
    sources: Sources
    outbox: Outbox
    libraries: Libraries | None

    @property
    def settings(self) -> Settings:
        return self.family.settings

    async def worker_for(self, file: str) -> Worker:
        """One that is about to import this file."""
        if not self.libraries:
            return await self.fresh_worker()
        return await self.libraries.worker_for(self.codebase, file, self.fresh_worker)

    async def fresh_worker(self) -> Worker:
        try:
            worker = await self.sources.take(self.codebase)
        except (OSError, ValueError) as error:
            raise UserError(f"No process of {self.codebase.python} could start: {error}") from None
        worker.order(Enter(self.codebase))
        return worker
