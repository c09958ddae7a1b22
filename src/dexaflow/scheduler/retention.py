"""Removing old history, in portions so small that tasks go on between them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from dexaflow.model.commands import DeleteRun
from dexaflow.model.retention import Cleaned
from dexaflow.model.run import Run, RunKey
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.local_state import LOGS_FOLDER, WorkspaceState
from dexaflow.store import Logs, Store, StoreError, Transaction, retention
from dexaflow.workspace.running import sole_use

log = logging.getLogger("dexaflow.retention")

_RUNS_AT_ONCE = 25
_ROWS_AT_ONCE = 250
_REST_SECONDS = 0.05
_SWEEP_SECONDS = 3600


class Portion(NamedTuple):
    cleaned: Cleaned
    log_ids: list[UUID]

    def finish(self, logs: Logs) -> Cleaned:
        """After the commit, and not on the scheduler's thread."""
        for log_id in self.log_ids:
            logs.delete(log_id)
        return self.cleaned


def clean_portion(batch: Batch, before: datetime) -> Portion:
    """All is done once one is empty."""
    return _portion(batch.transaction, before, lambda key: batch.command(DeleteRun(key)))


async def retain(
    days: int, edit: Callable[[Callable[[Batch], Portion]], Future[Portion]], logs: Logs
) -> None:
    """Until it is cancelled."""

    async def clean(before: datetime) -> Cleaned:
        portion = await asyncio.wrap_future(edit(partial(clean_portion, before=before)))
        return await asyncio.to_thread(portion.finish, logs)

    await keep_cleaning(days, clean)


async def keep_cleaning(days: int, clean: Callable[[datetime], Awaitable[Cleaned]]) -> None:
    """Every hour, a portion at a time until one is empty."""
    while True:
        before = datetime.now(UTC) - timedelta(days=days)
        total = Cleaned()
        try:
            while cleaned := await clean(before):
                total += cleaned
                await asyncio.sleep(_REST_SECONDS)
        except Exception as error:
            log.error("Cleaning failed: %s", error, exc_info=not isinstance(error, StoreError))
        if total:
            log.info("Removed what is older than %d days. %s", days, total)
        await asyncio.sleep(_SWEEP_SECONDS)


class StoppedLite:
    """Cleans a workspace's state directly, while no Lite can start on it."""

    def __init__(self, store: Store, logs: Logs) -> None:
        self._store = store
        self._logs = logs

    def clean(self, before: datetime, dry_run: bool) -> Cleaned:
        with self._store.transaction() as tx:
            if dry_run:
                return retention.count_expired(tx, before)
            portion = _portion(tx, before, partial(_delete_stored, tx))
        return portion.finish(self._logs)


@contextmanager
def stopped_lite(workspace_root: Path) -> Iterator[StoppedLite]:
    state = WorkspaceState(workspace_root)
    with sole_use(workspace_root), closing(state.open_store()) as store:
        yield StoppedLite(store, Logs(state.folder / LOGS_FOLDER))


def _delete_stored(tx: Transaction, key: RunKey) -> None:
    if run := tx.get(Run, *key):
        tx.delete(run)


def _portion(tx: Transaction, before: datetime, delete: Callable[[RunKey], None]) -> Portion:
    events = retention.delete_asset_events(tx, before, _ROWS_AT_ONCE)
    entries = retention.delete_audit_entries(tx, before, _ROWS_AT_ONCE)
    runs = tries = 0
    log_ids: list[UUID] = []
    for key in retention.expired_runs(tx, before, _RUNS_AT_ONCE):
        try_ids, callback_ids = retention.ids_in(tx, *key)
        delete(key)
        runs, tries = runs + 1, tries + len(try_ids)
        log_ids += [*try_ids, *callback_ids]
        if tries >= _ROWS_AT_ONCE:
            break
    return Portion(Cleaned(runs, tries, events, entries), log_ids)
