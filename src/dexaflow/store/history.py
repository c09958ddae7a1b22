"""What the engine reads: its starting point, and the runs that have left its memory."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache
from uuid import UUID

import sqlalchemy as sa

from dexaflow.model.alerts import OwedAlert
from dexaflow.model.backfill import Backfill, BackfillItem, StoredBackfills
from dexaflow.model.changes import Snapshot, StoredRun
from dexaflow.model.dag import Dag, DagWarning, Version
from dexaflow.model.lineage import AssetEvent
from dexaflow.model.run import (
    Callback,
    Deadline,
    Execution,
    InputRequest,
    Pool,
    Region,
    Run,
    RunKey,
    TaskInstance,
    Trigger,
)
from dexaflow.model.states import RunState, RunType
from dexaflow.store import assets
from dexaflow.store.prepared import Prepared
from dexaflow.store.tables.assets import asset_event
from dexaflow.store.tables.backfills import backfill, backfill_item
from dexaflow.store.tables.dags import dag, version
from dexaflow.store.tables.data import xcom
from dexaflow.store.tables.runs import (
    callback,
    deadline,
    input_request,
    region,
    run,
    task_instance,
    trigger,
)
from dexaflow.store.transaction import Transaction


def _is_unfinished(table: sa.Table) -> sa.ColumnElement[bool]:
    return sa.or_(table.c.state == RunState.QUEUED, table.c.state == RunState.RUNNING)


def _of_one_run(table: sa.Table) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == sa.bindparam(name) for name in RunKey._fields))


_UNFINISHED_RUNS = Prepared(sa.select(run.c.dag_id, run.c.run_id).where(_is_unfinished(run)))
_UNFINISHED_CALLBACKS = Prepared(callback.select().where(_is_unfinished(callback)))
_CURRENT_VERSIONS = Prepared(version.select().join(dag, dag.c.version_id == version.c.id))
_PENDING_DEADLINES = Prepared(deadline.select().where(~deadline.c.missed))
_UNFINISHED_BACKFILLS = Prepared(backfill.select().where(backfill.c.completed_at.is_(None)))
_WAITING_ITEMS = Prepared(
    backfill_item.select()
    .join(backfill)
    .where(backfill.c.completed_at.is_(None))
    .where(backfill_item.c.run_id.is_(None), backfill_item.c.skip_reason.is_(None))
    .order_by(backfill_item.c.ordinal)
)
_LAST_VERSION_NUMBER = Prepared(
    sa.select(sa.func.max(version.c.number)).where(version.c.dag_id == sa.bindparam("dag_id"))
)
_CURRENT = sa.and_(_of_one_run(task_instance), task_instance.c.is_current)
_INSTANCES = Prepared(task_instance.select().where(_CURRENT).order_by(task_instance.c.id))
_REGIONS = Prepared(region.select().where(_of_one_run(region)).order_by(region.c.id))
_TRIGGERS = Prepared(trigger.select().join(task_instance).where(_CURRENT))
_INPUT_REQUESTS = Prepared(input_request.select().join(task_instance).where(_CURRENT))
_DEADLINES = Prepared(deadline.select().where(_of_one_run(deadline)))


class StoredHistory:
    """A `History` that reads through whichever transaction the scheduler has open."""

    transaction: Transaction

    def snapshot(self) -> Snapshot:
        tx = self.transaction
        executions = tx.all(Execution)
        callbacks = tx.all(Callback, _UNFINISHED_CALLBACKS)
        keys = {RunKey._make(row) for row in tx.rows(_UNFINISHED_RUNS)}
        keys.update(RunKey(execution.dag_id, execution.run_id) for execution in executions)
        keys.update(RunKey(owed.dag_id, owed.run_id) for owed in callbacks)
        runs = [stored for key in keys if (stored := self.stored_run(key))]
        return Snapshot(
            dags=tx.all(Dag),
            versions=tx.all(Version, _CURRENT_VERSIONS),
            runs=sorted(runs, key=lambda stored: stored.run.id),
            executions=executions,
            callbacks=callbacks,
            deadlines=tx.all(Deadline, _PENDING_DEADLINES),
            pools=tx.all(Pool),
            assets=assets.stored_assets(tx),
            backfills=StoredBackfills(
                unfinished=tx.all(Backfill, _UNFINISHED_BACKFILLS),
                waiting=tx.all(BackfillItem, _WAITING_ITEMS),
                last_id=assets.last_id(tx, backfill),
            ),
            alerts=tx.all(OwedAlert),
            warnings=tx.all(DagWarning),
        )

    def version(self, version_id: UUID) -> Version:
        found = self.transaction.get(Version, version_id)
        assert found, "a version outlives the runs that refer to it"
        return found

    def last_version_number(self, dag_id: str) -> int:
        return self.transaction.rows(_LAST_VERSION_NUMBER, {"dag_id": dag_id})[0][0] or 0

    def run(self, key: RunKey) -> Run | None:
        return self.transaction.get(Run, *key)

    def stored_run(self, key: RunKey) -> StoredRun | None:
        if not (found := self.run(key)):
            return None
        tx, of = self.transaction, key._asdict()
        return StoredRun(
            found,
            instances=tx.all(TaskInstance, _INSTANCES, of),
            regions=tx.all(Region, _REGIONS, of),
            triggers=tx.all(Trigger, _TRIGGERS, of),
            input_requests=tx.all(InputRequest, _INPUT_REQUESTS, of),
            deadlines=tx.all(Deadline, _DEADLINES, of),
        )

    def xcom_keys(self, try_id: UUID) -> list[str]:
        keys = sa.select(xcom.c.key).where(xcom.c.try_id == try_id)
        return list(self.transaction.read(keys).scalars())

    def runs(
        self,
        dag_id: str,
        *,
        earliest: datetime | None = None,
        latest: datetime | None = None,
        limit: int | None = None,
    ) -> Sequence[Run]:
        bounds = {"dag_id": dag_id, "earliest": earliest, "latest": latest}
        return self.transaction.all(Run, _runs_within(bool(earliest), bool(latest), limit), bounds)

    def undated_runs(self, dag_id: str) -> list[RunKey]:
        undated = sa.and_(run.c.dag_id == dag_id, run.c.logical_date.is_(None))
        keys = sa.select(run.c.dag_id, run.c.run_id).where(undated).order_by(run.c.run_after.desc())
        return [RunKey._make(row) for row in self.transaction.read(keys)]

    def last_successes(self, dag_id: str, limit: int) -> Sequence[Run]:
        query = run.select().where(run.c.dag_id == dag_id, run.c.state == RunState.SUCCESS)
        return self.transaction.all(Run, query.order_by(run.c.run_after.desc()).limit(limit))

    def last_runs(self, dag_id: str, limit: int) -> Sequence[Run]:
        query = run.select().where(run.c.dag_id == dag_id)
        latest = run.c.run_after.desc(), run.c.id.desc()
        return self.transaction.all(Run, query.order_by(*latest).limit(limit))

    def last_scheduled_run(self, dag_id: str, before: datetime) -> Run | None:
        query = run.select().where(run.c.dag_id == dag_id, run.c.run_after < before)
        query = query.where(run.c.run_type == RunType.SCHEDULED)
        return self.transaction.first(Run, query.order_by(run.c.run_after.desc()).limit(1))

    def dated_runs(self, dag_id: str, earliest: datetime, latest: datetime) -> Sequence[Run]:
        dates = run.c.logical_date, run.c.partition_date
        within = (date.between(earliest, latest) & (run.c.dag_id == dag_id) for date in dates)
        return self.transaction.all(Run, run.select().where(sa.or_(*within)).order_by(run.c.id))

    def backfill(self, backfill_id: int) -> Backfill | None:
        return self.transaction.get(Backfill, backfill_id)

    def asset_events(self, ids: Collection[int]) -> Sequence[AssetEvent]:
        query = asset_event.select().where(asset_event.c.id.in_(ids)).order_by(asset_event.c.id)
        return self.transaction.all(AssetEvent, query)

    def consumed_events(self, key: RunKey) -> Sequence[AssetEvent]:
        return assets.consumed_events(self.transaction, key)

    def unconsumed_events(
        self, dag_id: str, asset_ids: Collection[int], alias_ids: Collection[int]
    ) -> Sequence[AssetEvent]:
        return assets.unconsumed_events(self.transaction, dag_id, asset_ids, alias_ids)


@cache
def _runs_within(has_earliest: bool, has_latest: bool, limit: int | None) -> Prepared:
    date = run.c.logical_date
    query = run.select().where(run.c.dag_id == sa.bindparam("dag_id"), date.is_not(None))
    if has_earliest:
        query = query.where(date >= sa.bindparam("earliest"))
    if has_latest:
        query = query.where(date <= sa.bindparam("latest"))
    return Prepared(query.order_by(date.desc()).limit(limit))


def of_run(table: sa.Table, key: RunKey) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.dag_id == key.dag_id, table.c.run_id == key.run_id)
