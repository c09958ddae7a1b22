"""Running Dags to their end with no server, as `dexaflow run` and `dag.test()` do."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from dexaflow.model.changes import Changes, StoredRun
from dexaflow.model.commands import MarkRun, RegisterDag, SetPool, TriggerRun
from dexaflow.model.run import Pool, Run, RunKey
from dexaflow.model.spec import DEFAULT_POOL
from dexaflow.model.states import RunState
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.observer import Observer

_SECONDS_TO_STOP = 3


async def register(
    scheduler: Scheduler, dags: Sequence[RegisterDag], pools: Iterable[Pool]
) -> None:
    """A pool that is named but not known gets no limit, since nobody could add it later."""
    named = {task.pool for dag in dags for task in dag.spec.tasks} - {DEFAULT_POOL}
    by_name = {name: Pool(name=name, slots=-1) for name in named}
    by_name.update((pool.name, pool) for pool in pools)

    def apply(batch: Batch) -> None:
        for pool in by_name.values():
            batch.command(SetPool(pool))
        for dag in dags:
            batch.command(dag)

    await asyncio.wrap_future(scheduler.edit(apply))


async def run_to_end(scheduler: Scheduler, trigger: TriggerRun) -> StoredRun:
    """Also waits for its callbacks, and for the runs that it triggers.

    If this is cancelled, those runs are marked as failed and their tasks are stopped.
    """
    watch = _Watch(scheduler)
    scheduler.observers.append(watch)
    try:
        run = await asyncio.wrap_future(scheduler.submit(trigger))
        await watch.until_idle()
    except asyncio.CancelledError:
        for key in list(watch.unfinished):
            await asyncio.wrap_future(scheduler.submit(MarkRun(key, RunState.FAILED)))
        with suppress(TimeoutError):
            await asyncio.wait_for(watch.until_idle(), _SECONDS_TO_STOP)
        raise
    finally:
        scheduler.observers.remove(watch)
    stored = await asyncio.wrap_future(
        scheduler.edit(lambda batch: batch.state.history.stored_run(run.key))
    )
    assert stored, "nothing here deletes a run"
    return stored


class _Watch(Observer):
    def __init__(self, scheduler: Scheduler) -> None:
        self.unfinished: set[RunKey] = set()
        self._scheduler = scheduler
        self._stirred = asyncio.Event()
        self._failure: Exception | None = None

    def committed(self, changes: Sequence[Changes]) -> None:
        for record in (record for each in changes for record in each.saved):
            if isinstance(record, Run):
                note = self.unfinished.discard if record.state.finished else self.unfinished.add
                note(record.key)
        if not self.unfinished:
            self._stirred.set()

    def failed(self, error: Exception) -> None:
        self._failure = error
        self._stirred.set()

    async def until_idle(self) -> None:
        while not self._failure and not self._scheduler.is_idle:
            self._stirred.clear()
            await self._stirred.wait()
        if self._failure:
            raise self._failure
