from sqlalchemy import Index, UniqueConstraint

from dexaflow.model.lineage import (
    AliasEvent,
    AliasMember,
    AliasRecord,
    AssetEvent,
    AssetRecord,
    AssetStateEntry,
    AssetUse,
    ConsumedEvent,
    PartitionRun,
    QueuedEvent,
)
from dexaflow.store.tables.base import belongs_to, table_of
from dexaflow.store.tables.dags import dag
from dexaflow.store.tables.runs import run

asset = table_of(
    AssetRecord, "asset", UniqueConstraint("name", "uri"), Index(None, "uri"), key=["id"]
)

alias = table_of(AliasRecord, "asset_alias", UniqueConstraint("name"), key=["id"])

alias_member = table_of(
    AliasMember,
    "asset_alias_member",
    belongs_to(alias, "alias_id"),
    belongs_to(asset, "asset_id"),
    key=["alias_id", "asset_id"],
)

asset_use = table_of(
    AssetUse,
    "asset_use",
    belongs_to(asset, "asset_id"),
    belongs_to(dag, "dag_id"),
    Index(None, "dag_id"),
    key=["asset_id", "dag_id", "role", "task_id"],
)

# An event belongs to its asset alone: it outlives the run that it came from.
asset_event = table_of(
    AssetEvent,
    "asset_event",
    belongs_to(asset, "asset_id"),
    Index(None, "asset_id", "id"),
    Index(None, "source_dag_id", "source_run_id"),
    key=["id"],
)

alias_event = table_of(
    AliasEvent,
    "asset_alias_event",
    belongs_to(alias, "alias_id"),
    belongs_to(asset_event, "event_id"),
    Index(None, "event_id"),
    key=["alias_id", "event_id"],
)

queued_event = table_of(
    QueuedEvent,
    "queued_event",
    belongs_to(dag, "dag_id"),
    belongs_to(asset_event, "event_id"),
    Index(None, "event_id"),
    key=["dag_id", "event_id"],
)

consumed_event = table_of(
    ConsumedEvent,
    "consumed_event",
    belongs_to(run, "dag_id", "run_id"),
    belongs_to(asset_event, "event_id"),
    Index(None, "event_id", "dag_id"),
    key=["dag_id", "run_id", "event_id"],
)

partition_run = table_of(
    PartitionRun,
    "partition_run",
    belongs_to(dag, "dag_id"),
    belongs_to(run, "dag_id", "run_id"),
    Index(None, "dag_id", "run_id"),
    key=["id"],
)

asset_state_entry = table_of(
    AssetStateEntry, "asset_state_entry", belongs_to(asset, "asset_id"), key=["asset_id", "key"]
)
