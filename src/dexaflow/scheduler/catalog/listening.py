"""The three ways in which a change is found. Each runs until it is cancelled."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import aclosing, suppress
from pathlib import Path

from dexaflow.model.errors import UserError
from dexaflow.scheduler.catalog.dag_file import DagFile
from dexaflow.scheduler.catalog.dependencies import stamps_now
from dexaflow.scheduler.catalog.shared import Shared, log
from dexaflow.store import StoreError
from dexaflow.workspace.watching import watch

Files = Callable[[], Iterable[DagFile]]

_LOOK_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0
_SHORTEST_INTERVAL_SECONDS = 1.0
# Of parsing in each interval: a third of a percent of one core, at the default of 30 s.
_BUDGET_SECONDS = 0.1
_LOOKING_BUDGET = 0.002


async def hear_files(
    root: Path, notice: Callable[[Collection[Path]], None], load_all: Callable[[], None]
) -> None:
    """File events. Whenever the watch begins or breaks, anything may have been missed."""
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


async def look_for_changes(shared: Shared, files: Files) -> None:
    """To files outside the workspace, and to Variables and Connections by other processes."""
    cost = 0.0
    while True:
        await asyncio.sleep(max(_LOOK_SECONDS, cost / _LOOKING_BUDGET))
        started = time.thread_time()
        stamps = stamps_now(shared.store)
        with suppress(StoreError):
            for file in files():
                file.look_for_changes(stamps)
        cost = time.thread_time() - started


async def refresh(shared: Shared, files: Files, interval: float) -> None:
    """An import may depend on what cannot be watched, such as a database or the date.

    Files take turns, the longest unparsed first. Costly ones stretch the interval.
    """
    interval = max(interval, _SHORTEST_INTERVAL_SECONDS)
    while True:
        idle = [file for file in files() if not (file.is_busy or file.is_held)]
        file = min(idle, key=lambda file: file.parsed_at, default=None)
        wait = file.parsed_at + interval - time.monotonic() if file else interval
        if file and wait <= 0:
            wait = await _cost_of_refreshing(shared, file) / _BUDGET_SECONDS * interval
        await asyncio.sleep(wait)


async def _cost_of_refreshing(shared: Shared, file: DagFile) -> float:
    """Capped, so that an import which waits on the network does not stop all turns for hours."""
    started = time.monotonic()
    file.refresh()
    await shared.until(lambda: not file.is_busy)
    return min(time.monotonic() - started, 20 * _BUDGET_SECONDS)
