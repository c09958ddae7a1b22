"""Assets, their events and what hangs on them."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from dexaflow.model.errors import UserError
from dexaflow.model.lineage import (
    AliasRecord,
    AssetEvent,
    AssetRecord,
    AssetRole,
    AssetStateEntry,
    AssetUse,
    PartitionRun,
    QueuedEvent,
)
from dexaflow.model.run import Run, RunKey
from dexaflow.model.states import RunState
from dexaflow.store.assets import has_extra
from dexaflow.store.browse.filters import Condition, Filter, among, between, equal, text, whether
from dexaflow.store.browse.listing import Listing, columns, records
from dexaflow.store.tables.assets import (
    alias,
    alias_member,
    asset,
    asset_event,
    asset_state_entry,
    asset_use,
    consumed_event,
    partition_run,
    queued_event,
)
from dexaflow.store.tables.dags import dag
from dexaflow.store.tables.runs import run
from dexaflow.store.transaction import Transaction, record_from


class ListedAsset(NamedTuple):
    asset: AssetRecord
    last_event_id: int | None
    last_event_at: datetime | None


class ListedQueuedEvent(NamedTuple):
    entry: QueuedEvent
    dag_display_name: str


class ListedPartitionRun(NamedTuple):
    partition: PartitionRun
    run_state: RunState | None


def _used_by(dag_ids: list[str]) -> Condition:
    # The UI joins them with commas.
    wanted = [dag_id for joined in dag_ids for dag_id in joined.split(",")]
    return asset.c.id.in_(sa.select(asset_use.c.asset_id).where(asset_use.c.dag_id.in_(wanted)))


def _has_extras(pairs: list[str]) -> Condition:
    if bad := [pair for pair in pairs if "=" not in pair]:
        raise UserError(f"The filter extra={bad[0]!r} must have the form key=value.")
    return sa.and_(*(has_extra(*pair.split("=", 1)) for pair in pairs))


_last = asset_event.alias("last_event")
_last_id = sa.select(sa.func.max(asset_event.c.id)).where(asset_event.c.asset_id == asset.c.id)

ASSETS = Listing(
    sa.select(asset, _last.c.id, _last.c.timestamp).outerjoin_from(
        asset, _last, _last.c.id == _last_id.correlate(asset).scalar_subquery()
    ),
    lambda row: ListedAsset(record_from(AssetRecord, row), *row[-2:]),
    key=[asset.c.id],
    filters={
        **text("name", asset.c.name),
        **text("uri", asset.c.uri),
        **text("group", asset.c.group),
        **between("last_asset_event_timestamp", _last.c.timestamp),
        "id": among(asset.c.id),
        "name": among(asset.c.name),
        "uri": among(asset.c.uri),
        "dag_ids": Filter(list[str], _used_by),
        "has_events": whether(_last.c.id.is_not(None)),
        "only_active": Filter(
            bool, lambda only: asset.c.is_active if only else sa.true(), default=True
        ),
    },
    orders={
        **columns(asset, "id name uri group created_at updated_at"),
        # One that has no event counts as the oldest.
        "last_asset_event_timestamp": sa.func.coalesce(_last.c.id, 0),
    },
)

ALIASES = records(AliasRecord, filters=text("name", alias.c.name), orders=columns(alias, "id name"))

USES = records(
    AssetUse,
    filters={
        "asset_ids": among(asset_use.c.asset_id),
        "role": equal(asset_use.c.role),
    },
)

EVENTS = records(
    AssetEvent,
    select=asset_event.select().join(asset),
    filters={
        **{
            name: equal(asset_event.c[name])
            for name in (
                *("asset_id", "partition_key", "source_dag_id"),
                *("source_run_id", "source_task_id", "source_map_index"),
            )
        },
        **text("name", asset.c.name),
        **between("timestamp", asset_event.c.timestamp),
        "source_task_instance_id": equal(asset_event.c.source_try_id),
        "extra": Filter(list[str], _has_extras),
    },
    orders=columns(
        asset_event, "id timestamp source_dag_id source_run_id source_task_id source_map_index"
    ),
    default_order=["timestamp"],
)

QUEUED_EVENTS = Listing(
    sa.select(queued_event, dag.c.display_name).join(dag),
    lambda row: ListedQueuedEvent(record_from(QueuedEvent, row), row[-1]),
    key=[queued_event.c.event_id, queued_event.c.dag_id],
    filters={
        "dag_id": equal(queued_event.c.dag_id),
        "asset_id": equal(queued_event.c.asset_id),
        "before": Filter(datetime, lambda before: queued_event.c.created_at < before),
    },
)

STATE_ENTRIES = records(AssetStateEntry, filters={"asset_id": equal(asset_state_entry.c.asset_id)})

PARTITION_RUNS = Listing(
    sa.select(partition_run, run.c.state).outerjoin_from(partition_run, run),
    lambda row: ListedPartitionRun(record_from(PartitionRun, row), row[-1]),
    key=[partition_run.c.id],
    filters={
        **{name: equal(partition_run.c[name]) for name in ("id", "dag_id", "partition_key")},
        "has_created_dag_run_id": whether(partition_run.c.run_id.is_not(None)),
    },
    orders=columns(partition_run, "id"),
    default_order=["-id"],
)


def memberships(
    tx: Transaction, asset_ids: Collection[int] | None = None
) -> list[tuple[AliasRecord, int]]:
    """Each alias, with the id of each asset that is attached to it."""
    query = sa.select(alias, alias_member.c.asset_id).join(alias_member).order_by(alias.c.id)
    if asset_ids is not None:
        query = query.where(alias_member.c.asset_id.in_(asset_ids))
    return [(record_from(AliasRecord, row), row[-1]) for row in tx.read(query)]


def last_consumed(tx: Transaction, event_ids: Collection[int]) -> dict[RunKey, int]:
    """The latest event of each run that has one of these, which is the one that triggered it."""
    mine, key = consumed_event.alias(), (consumed_event.c.dag_id, consumed_event.c.run_id)
    runs = sa.select(mine.c.dag_id, mine.c.run_id).where(mine.c.event_id.in_(event_ids))
    query = sa.select(*key, sa.func.max(consumed_event.c.event_id)).where(sa.tuple_(*key).in_(runs))
    return {RunKey(dag_id, run_id): id for dag_id, run_id, id in tx.read(query.group_by(*key))}


def last_event_of_each_partition(tx: Transaction, asset_id: int) -> list[AssetEvent]:
    last = sa.select(sa.func.max(asset_event.c.id)).group_by(asset_event.c.partition_key)
    last = last.where(asset_event.c.asset_id == asset_id, asset_event.c.partition_key.is_not(None))
    return tx.all(AssetEvent, asset_event.select().where(asset_event.c.id.in_(last)))


def partition_producers(tx: Transaction, asset_id: int) -> list[Run]:
    """The runs for a partition of this asset, oldest first, less those that wrote other ones."""
    producers = sa.select(asset_use.c.dag_id).where(
        asset_use.c.asset_id == asset_id, asset_use.c.role == AssetRole.OUTLET
    )
    wrote = sa.exists().where(
        asset_event.c.asset_id == asset_id,
        asset_event.c.source_dag_id == run.c.dag_id,
        asset_event.c.source_run_id == run.c.run_id,
    )
    query = run.select().where(
        run.c.dag_id.in_(producers),
        run.c.partition_key.is_not(None),
        ~wrote | wrote.where(asset_event.c.partition_key == run.c.partition_key),
    )
    return tx.all(Run, query.order_by(run.c.queued_at, run.c.id))
