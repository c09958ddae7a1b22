"""Waiting for the tasks and callbacks that are running, once no more are being dispatched."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Self
from uuid import UUID

from dexaflow.model.changes import Changes
from dexaflow.model.run import Execution, ExecutionKind
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.observer import Observer

log = logging.getLogger(__name__)

_SECONDS_FOR_RUNNING_TASKS = 10


class Draining(Observer):
    """Triggers do not count: the next agent starts them again at no cost."""

    def __init__(self) -> None:
        self._running: set[UUID] = set()
        self._none_left = asyncio.Event()

    @classmethod
    async def begin(cls, scheduler: Scheduler) -> Self:
        draining = cls()

        def take_count(batch: Batch) -> None:
            executions = batch.transaction.all(Execution)
            draining._running = {e.id for e in executions if e.kind is not ExecutionKind.TRIGGER}
            scheduler.observers.append(draining)

        await asyncio.wrap_future(scheduler.edit(take_count))
        return draining

    @property
    def count(self) -> int:
        return len(self._running)

    async def finished(self) -> None:
        if self._running:
            await self._none_left.wait()

    def committed(self, changes: Sequence[Changes]) -> None:
        deleted = (record for each in changes for record in each.deleted)
        self._running -= {record.id for record in deleted if isinstance(record, Execution)}
        if not self._running:
            self._none_left.set()


async def let_tasks_finish(scheduler: Scheduler, signals: asyncio.Queue[None]) -> None:
    """For a few seconds, or until another signal comes."""
    scheduler.hold(True)
    draining = await Draining.begin(scheduler)
    if not draining.count:
        return
    log.warning(
        "Waiting up to %d s for %d running %s. Press Ctrl-C again to stop at once.",
        _SECONDS_FOR_RUNNING_TASKS,
        draining.count,
        "task" if draining.count == 1 else "tasks",
    )
    await asyncio.wait(
        map(asyncio.create_task, (draining.finished(), signals.get())),
        timeout=_SECONDS_FOR_RUNNING_TASKS,
        return_when=asyncio.FIRST_COMPLETED,
    )
    if draining.count:
        log.warning("Stopping %d still running. Each loses this try.", draining.count)
