"""What the engine and tasks ask about assets and their events."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import cache

import sqlalchemy as sa
from msgspec import Struct, json

from dexaflow.model.errors import UserError
from dexaflow.model.lineage import (
    AliasMember,
    AliasRecord,
    AssetEvent,
    AssetRecord,
    AssetUse,
    PartitionRun,
    QueuedEvent,
    StoredAssets,
)
from dexaflow.model.run import Run, RunKey
from dexaflow.store.browse.functions import HasEntry, IsListed
from dexaflow.store.columns import SafeText
from dexaflow.store.prepared import Prepared
from dexaflow.store.tables.assets import (
    alias,
    alias_event,
    alias_member,
    asset,
    asset_event,
    asset_state_entry,
    consumed_event,
    partition_run,
    queued_event,
)
from dexaflow.store.tables.runs import run
from dexaflow.store.transaction import Transaction, record_from

_ASSETS = Prepared(asset.select().order_by(asset.c.id))
_QUEUED = Prepared(queued_event.select().order_by(queued_event.c.event_id))
_OWED_EVENTS = Prepared(
    asset_event.select().where(asset_event.c.id.in_(sa.select(queued_event.c.event_id)))
)
_PENDING_PARTITIONS = Prepared(
    partition_run.select().where(partition_run.c.run_id.is_(None)).order_by(partition_run.c.id)
)
_CONSUMED_EVENTS = Prepared(
    asset_event.select()
    .join(consumed_event)
    .where(*(consumed_event.c[name] == sa.bindparam(name) for name in RunKey._fields))
    .order_by(asset_event.c.id)
)


class EventSelection(Struct, frozen=True, kw_only=True):
    """What is `None` narrows nothing."""

    asset_id: int | None = None
    alias_name: str | None = None
    after: datetime | None = None
    before: datetime | None = None
    partition_key: str | None = None
    partition_pattern: str | None = None
    extra: Mapping[str, str] | None = None


def stored_assets(tx: Transaction) -> StoredAssets:
    events = {event.id: event for event in tx.all(AssetEvent, _OWED_EVENTS)}
    queued = tx.all(QueuedEvent, _QUEUED)
    return StoredAssets(
        assets=tx.all(AssetRecord, _ASSETS),
        aliases=tx.all(AliasRecord),
        members=tx.all(AliasMember),
        uses=tx.all(AssetUse),
        queued=[(entry, events[entry.event_id]) for entry in queued],
        partition_runs=tx.all(PartitionRun, _PENDING_PARTITIONS),
        last_event_id=last_id(tx, asset_event),
        last_partition_run_id=last_id(tx, partition_run),
    )


def last_id(tx: Transaction, table: sa.Table) -> int:
    return tx.rows(_greatest_id(table))[0][0] or 0


@cache
def _greatest_id(table: sa.Table) -> Prepared:
    return Prepared(sa.select(sa.func.max(table.c.id)))


def find_asset(tx: Transaction, name: str | None, uri: str | None) -> AssetRecord | None:
    """The asset with both of these, or the active one with the one that is given."""
    if name and uri:
        condition = sa.and_(asset.c.name == name, asset.c.uri == uri)
    else:
        condition = sa.and_(asset.c.is_active, asset.c.name == name if name else asset.c.uri == uri)
    return tx.first(AssetRecord, asset.select().where(condition))


def assets_by_id(tx: Transaction, ids: Collection[int]) -> dict[int, AssetRecord]:
    return {it.id: it for it in tx.all(AssetRecord, asset.select().where(asset.c.id.in_(ids)))}


def alias_assets(tx: Transaction, name: str) -> list[AssetRecord]:
    query = asset.select().select_from(asset.join(alias_member).join(alias))
    query = query.where(alias.c.name == name)
    return tx.all(AssetRecord, query.order_by(asset.c.id))


def events(
    tx: Transaction, selection: EventSelection, ascending: bool, limit: int | None
) -> list[AssetEvent]:
    conditions = _conditions(selection)
    if selection.partition_pattern is not None:
        conditions.append(has_partition_like(tx, selection.partition_pattern, *conditions))
    query = asset_event.select().where(*conditions)
    order = asset_event.c.id.asc() if ascending else asset_event.c.id.desc()
    return tx.all(AssetEvent, query.order_by(order).limit(limit))


def _conditions(selection: EventSelection) -> list[sa.ColumnElement[bool]]:
    event = asset_event.c
    conditions = []
    if selection.asset_id is not None:
        conditions.append(event.asset_id == selection.asset_id)
    if selection.alias_name is not None:
        sent = sa.select(alias_event.c.event_id).join(alias)
        conditions.append(event.id.in_(sent.where(alias.c.name == selection.alias_name)))
    if selection.after:
        conditions.append(event.timestamp >= selection.after)
    if selection.before:
        conditions.append(event.timestamp <= selection.before)
    if selection.partition_key is not None:
        conditions.append(event.partition_key == selection.partition_key)
    return conditions + [has_extra(*entry) for entry in (selection.extra or {}).items()]


def has_partition_like(
    tx: Transaction, pattern: str, *among: sa.ColumnElement[bool]
) -> sa.ColumnElement[bool]:
    """Pydantic's expressions take linear time, so no pattern can hold up a thread or a database."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        matches = SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError as error:
        reason = str(error).splitlines()[-1].strip()
        raise UserError(f"The pattern {pattern!r} cannot be used ({reason}).") from None
    key = asset_event.c.partition_key
    keys = tx.read(sa.select(key).distinct().where(key.is_not(None), *among)).scalars()
    return IsListed(key, sa.literal(json.encode(list(filter(matches, keys))).decode(), SafeText()))


def has_extra(key: str, value: str) -> sa.ColumnElement[bool]:
    return HasEntry(asset_event.c.extra, sa.literal(key, SafeText()), sa.literal(value, SafeText()))


def consumed_events(tx: Transaction, key: RunKey) -> list[AssetEvent]:
    return tx.all(AssetEvent, _CONSUMED_EVENTS, key._asdict())


def unconsumed_events(
    tx: Transaction, dag_id: str, asset_ids: Collection[int], alias_ids: Collection[int]
) -> list[AssetEvent]:
    through_alias = sa.select(alias_event.c.event_id).where(alias_event.c.alias_id.in_(alias_ids))
    consumed = sa.exists().where(
        consumed_event.c.event_id == asset_event.c.id, consumed_event.c.dag_id == dag_id
    )
    relevant = sa.or_(asset_event.c.asset_id.in_(asset_ids), asset_event.c.id.in_(through_alias))
    return tx.all(AssetEvent, asset_event.select().where(relevant, ~consumed))


def consuming_runs(tx: Transaction, consumed: Collection[AssetEvent]) -> Mapping[int, list[Run]]:
    """The runs that each event went to, by its id."""
    runs = defaultdict(list)
    if ids := {event.id for event in consumed}:
        # A range, since a task may read more events than a statement takes parameters.
        query = sa.select(run, consumed_event.c.event_id)
        query = query.select_from(run.join(consumed_event).join(asset_event))
        query = query.where(
            asset_event.c.asset_id.in_({event.asset_id for event in consumed}),
            asset_event.c.id.between(min(ids), max(ids)),
        )
        for row in tx.read(query.order_by(run.c.id)):
            runs[row.event_id].append(record_from(Run, row))
    return runs


def clear_asset_state(tx: Transaction, asset_id: int, key: str | None = None) -> None:
    statement = asset_state_entry.delete().where(asset_state_entry.c.asset_id == asset_id)
    tx.write(statement if key is None else statement.where(asset_state_entry.c.key == key))
