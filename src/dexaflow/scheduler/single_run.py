"""Running Dags to their end with no server, as `dexaflow run` and `dag.test()` do."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from uuid import UUID

from dexaflow.model.changes import Changes, StoredRun
from dexaflow.model.commands import ExplainRun, MarkRun, RegisterDag, SetPool, TriggerRun
from dexaflow.model.errors import UserError
from dexaflow.model.run import Execution, Pool, Run, RunKey
from dexaflow.model.spec import DEFAULT_POOL
from dexaflow.model.states import RunState
from dexaflow.model.waits import Cause
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.observer import Observer

_SECONDS_TO_STOP = 3
# With nothing running and no timer set, these waits would never end.
_REMEDIES = {
    Cause.INPUT: "Run the Dag with `dexaflow lite`, and answer in the UI.",
    Cause.POOL: "Give the pool more slots.",
    Cause.RUN_LIMIT: "Raise the limit.",
    Cause.TASK_LIMIT: "Raise the limit.",
}


class StuckError(UserError):
    """A run waits for something that only a server could bring."""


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

    If this is cancelled, or they wait for what cannot come, those runs are marked as failed.
    """
    watch = _Watch(scheduler)
    scheduler.observers.append(watch)
    try:
        run = await asyncio.wrap_future(scheduler.submit(trigger))
        await watch.until_idle()
    except (asyncio.CancelledError, StuckError):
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
        self._executions: set[UUID] = set()
        self._quiet = asyncio.Event()
        self._quiet.set()
        self._failure: Exception | None = None

    def committed(self, changes: Sequence[Changes]) -> None:
        for each in changes:
            self._executions -= {gone.id for gone in each.deleted if isinstance(gone, Execution)}
            for record in each.saved:
                if isinstance(record, Execution):
                    self._executions.add(record.id)
                elif isinstance(record, Run):
                    note = self.unfinished.discard if record.state.finished else self.unfinished.add
                    note(record.key)
        if not self._executions:
            self._quiet.set()

    def failed(self, error: Exception) -> None:
        self._failure = error
        self._quiet.set()

    async def until_idle(self) -> None:
        while not self._failure and not self._scheduler.is_idle:
            await self._quiet.wait()
            self._quiet.clear()
            await asyncio.wrap_future(self._scheduler.edit(self._refuse_to_wait_for_ever))
        if self._failure:
            raise self._failure

    def _refuse_to_wait_for_ever(self, batch: Batch) -> None:
        if self._executions or batch.engine.next_deadline:
            return
        reasons = [
            f"Task {wait.task.task_id!r} cannot go on. {wait.reason} {_REMEDIES[wait.cause]}"
            for key in self.unfinished
            for wait in batch.command(ExplainRun(key, per_task=1))
            if wait.cause in _REMEDIES
        ]
        if reasons:
            raise StuckError("\n".join(reasons))
