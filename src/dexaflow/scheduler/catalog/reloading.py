"""The ways in which a change is found that calls for another parse."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from dexaflow.model.changes import Changes
from dexaflow.model.errors import UserError
from dexaflow.scheduler.catalog.context import LoadContext, log
from dexaflow.scheduler.catalog.dag_file import DagFile
from dexaflow.scheduler.catalog.dependencies import Dependency, changed_keys, stamps_now
from dexaflow.scheduler.observer import Observer
from dexaflow.store import StoreError
from dexaflow.workspace.watching import watch

_LOOK_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0
_SHORTEST_INTERVAL_SECONDS = 1.0
# Of parsing in each interval: a third of a percent of one core, at the default of 30 s.
_BUDGET_SECONDS = 0.1
_LOOKING_BUDGET = 0.002


async def watch_files(
    root: Path, notice: Callable[[Collection[Path]], None], load_all: Callable[[], None]
) -> None:
    """Until it is cancelled. Whenever the watch begins or breaks, anything may have been missed."""
    pause = _LOOK_SECONDS
    while True:
        began = time.monotonic()
        try:
            async with aclosing(watch(root)) as batches:
                await anext(batches)
                load_all()
                async for paths in batches:
                    notice(paths)
                    if not root.exists():
                        break
        except (UserError, OSError, RuntimeError) as error:
            log.warning("Watching for changes failed, and begins again. %s", error)
            load_all()
        has_held = time.monotonic() - began > _LONGEST_PAUSE_SECONDS
        pause = _LOOK_SECONDS if has_held else min(2 * pause, _LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(pause)
        while not root.exists():
            await asyncio.sleep(_LOOK_SECONDS)


class Reloader(Observer):
    """Has files parsed again when what they read changes, and in turn even if it does not."""

    def __init__(self, context: LoadContext, files: Callable[[], Iterable[DagFile]]) -> None:
        self._context = context
        self._files = files

    @asynccontextmanager
    async def running(self, interval: float) -> AsyncIterator[None]:
        """At its end, all of the context's tasks are stopped."""
        context = self._context
        context.start(self._poll())
        context.start(self._refresh(max(interval, _SHORTEST_INTERVAL_SECONDS)))
        try:
            with context.observed_by(self):
                yield
        finally:
            await context.stop()

    def committed(self, changes: Sequence[Changes]) -> None:
        if keys := changed_keys(changes):
            self.notice(keys)

    def notice(self, changed: Collection[Dependency]) -> None:
        stamps = stamps_now(self._context.store)
        for file in self._files():
            file.notice(changed, stamps)

    async def _poll(self) -> None:
        """For files outside the workspace, and Variables and Connections of other processes."""
        cost = 0.0
        while True:
            await asyncio.sleep(max(_LOOK_SECONDS, cost / _LOOKING_BUDGET))
            started = time.thread_time()
            stamps = stamps_now(self._context.store)
            with suppress(StoreError):
                for file in self._files():
                    file.look_for_changes(stamps)
            cost = time.thread_time() - started

    async def _refresh(self, interval: float) -> None:
        """An import may depend on what cannot be watched, such as a database or the date.

        Files take turns, the longest unparsed first. Costly ones stretch the interval.
        """
        while True:
            idle = [file for file in self._files() if not (file.is_busy or file.is_held)]
            file = min(idle, key=lambda file: file.parsed_at, default=None)
            wait = file.parsed_at + interval - time.monotonic() if file else interval
            if file and wait <= 0:
                wait = await self._cost_of_refreshing(file) / _BUDGET_SECONDS * interval
            await asyncio.sleep(wait)

    async def _cost_of_refreshing(self, file: DagFile) -> float:
        """Capped, so that an import which waits on the network does not stop all turns."""
        started = time.monotonic()
        file.refresh()
        await self._context.until(lambda: not file.is_busy)
        return min(time.monotonic() - started, 20 * _BUDGET_SECONDS)
