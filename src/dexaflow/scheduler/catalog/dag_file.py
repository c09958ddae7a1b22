"""One Dag file: parsed when it must be, and never twice at once."""

import asyncio
import time
from collections.abc import Collection
from pathlib import Path

from dexaflow.model.codebase import ImportReads, ParsedFile
from dexaflow.model.dag import Origin
from dexaflow.model.errors import NoAgentError, UserError
from dexaflow.scheduler.catalog import registry
from dexaflow.scheduler.catalog.context import RETRY_SECONDS, LoadContext, is_pending, log
from dexaflow.scheduler.catalog.dependencies import Dependencies, Dependency, Stamps, stamps_now
from dexaflow.scheduler.projects import parse
from dexaflow.store import StoreError
from dexaflow.workspace.fingerprint import import_fingerprint

# An import that changes what it reads would be parsed for ever. After a few turns it must wait.
_FREE_TURNS = 3
_CALM_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 60.0


class DagFile:
    def __init__(self, context: LoadContext, path: Path, origin: Origin) -> None:
        self.path = path
        self.origin = origin
        self.result = registry.Registered()
        self.parsed_at = 0.0
        self._context = context
        self._environment: str | None = None
        self._dependencies = self._depend_on(ImportReads())
        self._task: asyncio.Task[None] | None = None
        self._missed: set[Dependency] = set()
        self._turns = 0

    @property
    def is_busy(self) -> bool:
        return is_pending(self._task)

    @property
    def is_held(self) -> bool:
        return self._environment is None

    def reads(self, path: Path) -> bool:
        return path == self.path or path in self._dependencies.files

    def load(self, environment: str) -> None:
        """Parse it in this environment, which its project's codebase now has."""
        self._environment = environment
        self._restart(self._context.slow_lane)

    def hold(self) -> None:
        """Its environment is on the way. Until `load`, its Dags stay as they are."""
        self._cancel()
        self._environment = None

    def notice(self, changed: Collection[Dependency], stamps: Stamps) -> None:
        if self.path in changed:
            self._restart(self._context.fast_lane)
        elif self.is_busy:
            self._missed.update(changed)  # what it reads this time is not known yet
        elif self._dependencies.are_among(changed, stamps):
            self._follow_change()

    def look_for_changes(self, stamps: Stamps) -> None:
        if not self.is_busy and self._dependencies.have_changed_unheard(stamps):
            self._follow_change()

    def refresh(self) -> None:
        if not self.is_busy:
            self._restart(self._context.slow_lane)

    def remove(self) -> None:
        self.hold()
        self._context.forget(self.origin)

    def _follow_change(self) -> None:
        calm = time.monotonic() - self.parsed_at > _CALM_SECONDS
        turns = 0 if calm else self._turns + 1
        wait = 0 if turns < _FREE_TURNS else 0.25 * 2 ** min(turns - _FREE_TURNS, 10)
        if turns == _FREE_TURNS + 2:
            name = self._context.shown(self.path)
            log.warning("What %s reads at import keeps changing, so it is parsed less often.", name)
        self._restart(self._context.slow_lane, min(wait, _LONGEST_WAIT_SECONDS))
        self._turns = turns

    def _restart(self, lane: asyncio.Semaphore, wait: float = 0) -> None:
        """An import that hangs must not hold up the save that mends it."""
        self._cancel()
        self._turns = 0
        if self._environment:
            self._task = self._context.start(self._keep_trying(lane, wait))

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None

    async def _keep_trying(self, lane: asyncio.Semaphore, wait: float) -> None:
        while True:
            await asyncio.sleep(wait)
            try:
                async with lane:
                    await self._parse_and_register()
            except (StoreError, NoAgentError):
                wait = RETRY_SECONDS
            else:
                break
        self._task = None
        if self._dependencies.are_among(self._missed, stamps_now(self._context.store)):
            self._follow_change()

    async def _parse_and_register(self) -> None:
        self._missed.clear()
        try:
            parsed = await parse(self._context.scheduler, self.origin)
        except NoAgentError:
            raise
        except UserError as error:
            parsed = ParsedFile(error=str(error))
        self.parsed_at = time.monotonic()
        digest = self.origin.bundle or self._code_digest(parsed.reads)
        before = self.result
        self.result = await asyncio.wrap_future(self._context.register(self.origin, parsed, digest))
        self._dependencies = self._depend_on(parsed.reads)
        self._report(before)

    def _code_digest(self, reads: ImportReads) -> str:
        source = import_fingerprint(self.path, map(Path, reads.files), self._context.root)
        return f"{self.origin} {self._environment} {source}"

    def _depend_on(self, reads: ImportReads) -> Dependencies:
        return Dependencies(reads, self.result, self._context.root, stamps_now(self._context.store))

    def _report(self, before: registry.Registered) -> None:
        result, name = self.result, self._context.shown(self.path)
        if self.origin.bundle:  # whose folder is named for its hash
            name = Path(self.origin.project, self.origin.file)
        if result.error and result.error != before.error:
            log.warning("✗ %s does not load\n%s", name, result.error.rstrip())
        elif result.changed and self._context.has_loaded:
            log.info("✓ Loaded %s from %s", ", ".join(result.changed), name)
