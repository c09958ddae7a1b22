"""Finding the history that is older than some time, a little at once."""

from datetime import datetime
from itertools import groupby, pairwise
from uuid import UUID

import sqlalchemy as sa

from dexaflow.model.deployment import Deployment
from dexaflow.model.retention import Cleaned
from dexaflow.model.run import RunKey
from dexaflow.model.states import UNFINISHED_RUN_STATES
from dexaflow.store.tables.access import audit_entry
from dexaflow.store.tables.agents import execution
from dexaflow.store.tables.assets import asset_event, consumed_event, partition_run, queued_event
from dexaflow.store.tables.backfills import backfill
from dexaflow.store.tables.dags import version
from dexaflow.store.tables.runs import callback, run, task_instance
from dexaflow.store.tables.server import deployment
from dexaflow.store.transaction import Transaction

Condition = sa.ColumnElement[bool]


def count_expired(tx: Transaction, before: datetime) -> Cleaned:
    def count(rows: sa.FromClause, *conditions: Condition) -> int:
        query = sa.select(sa.func.count()).select_from(rows).where(*conditions)
        return int(tx.read(query).scalar_one())

    runs = _would_go(tx, before)
    return Cleaned(
        runs=count(run, runs),
        tries=count(run.join(task_instance), runs),
        asset_events=count(asset_event, _event_has_expired(tx, before)),
        audit_entries=count(audit_entry, audit_entry.c.at < before),
    )


def delete_asset_events(tx: Transaction, before: datetime, limit: int) -> int:
    return _delete_some(tx, asset_event, _event_has_expired(tx, before), limit)


def delete_audit_entries(tx: Transaction, before: datetime, limit: int) -> int:
    return _delete_some(tx, audit_entry, audit_entry.c.at < before, limit)


def expired_runs(tx: Transaction, before: datetime, limit: int) -> list[RunKey]:
    """The oldest. One stays as long as an event that it consumed, lest that count as new again."""
    query = sa.select(run.c.dag_id, run.c.run_id)
    query = query.where(_has_expired(run, before), ~_any_of(run, consumed_event))
    return [RunKey._make(row) for row in tx.read(query.order_by(run.c.run_after).limit(limit))]


def ids_in(
    tx: Transaction, dag_id: str, run_id: str | None = None
) -> tuple[list[UUID], list[UUID]]:
    """Of the tries and of the callbacks of a run, or of a Dag. Each may have a log."""
    owner = {"dag_id": dag_id} | ({} if run_id is None else {"run_id": run_id})
    tries, callbacks = (
        list(tx.read(sa.select(it.c.id).filter_by(**owner)).scalars())
        for it in (task_instance, callback)
    )
    return tries, callbacks


def needed_bundles(tx: Transaction, before: datetime, *, without_expired_runs: bool) -> set[str]:
    """Those that a run may be cleared on, that were current since then, or that are a step back."""
    runs = sa.select(run.c.version_id).where(
        ~_would_go(tx, before) if without_expired_runs else sa.true()
    )
    origins = tx.read(sa.select(version.c.origin).where(version.c.id.in_(runs))).scalars()
    needed = {origin.bundle for origin in origins if origin.bundle}
    query = deployment.select().order_by(deployment.c.project, deployment.c.number)
    for _, versions in groupby(tx.all(Deployment, query), lambda it: it.project):
        history = list(versions)
        latest = history[-1]
        needed |= {it.bundle for it in history if it.number in (latest.number, latest.previous)}
        needed |= {old.bundle for old, new in pairwise(history) if new.deployed_at >= before}
    return needed


def _would_go(tx: Transaction, before: datetime) -> Condition:
    """A run, once the events that have expired are gone."""
    lasting = sa.select(asset_event.c.id).where(~_event_has_expired(tx, before))
    consumed_lasting = _any_of(run, consumed_event, consumed_event.c.event_id.in_(lasting))
    return _has_expired(run, before) & ~consumed_lasting


def _has_expired(runs: sa.FromClause, before: datetime) -> Condition:
    open_backfills = sa.select(backfill.c.id).where(backfill.c.completed_at.is_(None))
    return sa.and_(
        runs.c.run_after < before,
        sa.func.coalesce(runs.c.end_date, runs.c.run_after) < before,
        # Written so that the index of states, in which nearly all have finished, is not chosen.
        runs.c.state.not_in(UNFINISHED_RUN_STATES),
        runs.c.backfill_id.is_(None) | runs.c.backfill_id.not_in(open_backfills),
        ~_any_of(runs, execution),
        ~_any_of(runs, callback, callback.c.state.in_(UNFINISHED_RUN_STATES)),
    )


def _event_has_expired(tx: Transaction, before: datetime) -> Condition:
    consumer, use = run.alias(), consumed_event.alias()
    is_its_run = (consumer.c.dag_id == use.c.dag_id) & (consumer.c.run_id == use.c.run_id)
    uses = sa.select(use.c.event_id).join(consumer, is_its_run)
    waiting = sa.select(partition_run.c.arrivals).where(partition_run.c.run_id.is_(None))
    gathered = [it.event_id for arrivals in tx.read(waiting).scalars() for it in arrivals]
    return sa.and_(
        asset_event.c.timestamp < before,
        # As literals, of which a statement can have more than of parameters.
        asset_event.c.id.not_in(sa.bindparam(None, gathered, sa.Integer, literal_execute=True)),
        ~sa.exists().where(queued_event.c.event_id == asset_event.c.id),
        ~uses.where(use.c.event_id == asset_event.c.id, ~_has_expired(consumer, before)).exists(),
    )


def _any_of(runs: sa.FromClause, table: sa.Table, *conditions: Condition) -> Condition:
    own = (table.c.dag_id == runs.c.dag_id, table.c.run_id == runs.c.run_id)
    return sa.exists().where(*own, *conditions).correlate(runs)


def _delete_some(tx: Transaction, table: sa.Table, condition: Condition, limit: int) -> int:
    ids = tx.read(sa.select(table.c.id).where(condition).limit(limit)).scalars().all()
    if ids:
        tx.write(table.delete().where(table.c.id.in_(ids)))
    return len(ids)
