"""The records of assets: which exist, what happened to them, and which runs that led to."""

from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from msgspec import Struct, field

from dexaflow.model.assets import AssetKey
from dexaflow.model.events import Event
from dexaflow.model.run import Run
from dexaflow.model.timetable import Requirement


class AssetRecord(Struct, kw_only=True):
    id: int
    name: str
    uri: str
    group: str = "asset"
    extra: dict[str, Any] = field(default_factory=dict)
    watchers: tuple[str, ...] = ()
    """Their names."""
    is_active: bool = False
    """Something refers to it, and no other active asset has its name or its URI."""
    created_at: datetime
    updated_at: datetime

    @property
    def key(self) -> AssetKey:
        return AssetKey(self.name, self.uri)


class AliasRecord(Struct, kw_only=True):
    id: int
    name: str
    group: str = "asset"


class AliasMember(Struct, frozen=True):
    """A task has attached this asset to this alias."""

    alias_id: int
    asset_id: int


class AssetRole(StrEnum):
    SCHEDULE = "schedule"
    INLET = "inlet"
    OUTLET = "outlet"


class AssetUse(Struct, kw_only=True):
    """Where a Dag's current version declares an asset."""

    asset_id: int
    dag_id: str
    role: AssetRole
    task_id: str = ""
    """Empty for a schedule."""
    created_at: datetime


class AssetEvent(Struct, kw_only=True):
    id: int
    asset_id: int
    timestamp: datetime
    extra: dict[str, Any] = field(default_factory=dict)
    partition_key: str | None = None
    partition_date: datetime | None = None
    source_aliases: tuple[str, ...] = ()
    source_dag_id: str | None = None
    source_run_id: str | None = None
    source_task_id: str | None = None
    source_map_index: int = -1
    source_try_id: UUID | None = None

    def reference(self) -> dict[str, Any]:
        """The fields that it has wherever it is shown, to a task or through the API."""
        return {
            "timestamp": self.timestamp,
            "extra": self.extra,
            "partition_key": self.partition_key,
            "source_dag_id": self.source_dag_id,
            "source_run_id": self.source_run_id,
            "source_task_id": self.source_task_id,
            "source_map_index": self.source_map_index,
        }


class AliasEvent(Struct, frozen=True):
    """One of an event's `source_aliases`, in a form that can be searched."""

    alias_id: int
    event_id: int


class QueuedEvent(Struct, kw_only=True):
    """An event that a Dag is owed. It is deleted in the transaction that hands it on."""

    dag_id: str
    event_id: int
    asset_id: int
    created_at: datetime


class ConsumedEvent(Struct, frozen=True):
    """One of a run's `triggering_asset_events`."""

    dag_id: str
    run_id: str
    event_id: int


def run_reference(run: Run) -> dict[str, Any]:
    """A run, as it is listed under an event that it consumed."""
    dates = ("logical_date", "data_interval_start", "data_interval_end", "start_date", "end_date")
    return {it: getattr(run, it) for it in ("dag_id", "run_id", "state", "partition_key", *dates)}


class Arrival(Struct, frozen=True):
    event_id: int
    asset_id: int
    key: str


class PartitionRun(Struct, kw_only=True):
    """One partition of a Dag, gathering upstream partitions until it can have its run."""

    id: int
    dag_id: str
    partition_key: str
    partition_date: datetime | None = None
    mappers_digest: str
    requirements: list[Requirement] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    run_id: str | None = None
    created_at: datetime
    updated_at: datetime

    def received(self, asset_id: int) -> set[str]:
        return {arrival.key for arrival in self.arrivals if arrival.asset_id == asset_id}


class StateWriter(Struct, frozen=True, kw_only=True):
    kind: str
    """`task`, `watcher` or `api`."""
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    task_instance_id: UUID | None = None
    try_number: int | None = None


class AssetStateEntry(Struct, kw_only=True):
    """An entry of the asset state store, where tasks and watchers keep such things as cursors."""

    asset_id: int
    key: str
    value: Any
    updated_at: datetime
    updated_by: StateWriter


class StoredAssets(Struct, kw_only=True):
    """What an engine needs to know of assets when it starts."""

    assets: list[AssetRecord] = field(default_factory=list)
    aliases: list[AliasRecord] = field(default_factory=list)
    members: list[AliasMember] = field(default_factory=list)
    uses: list[AssetUse] = field(default_factory=list)
    queued: list[tuple[QueuedEvent, AssetEvent]] = field(default_factory=list)
    """The oldest first."""
    partition_runs: list[PartitionRun] = field(default_factory=list)
    """Those that have no run yet."""
    last_event_id: int = 0
    last_partition_run_id: int = 0


class PostAssetEvent(Event[AssetEvent], frozen=True):
    """Say that an asset was updated by something other than a task."""

    asset_id: int
    extra: dict[str, Any] = field(default_factory=dict)
    partition_key: str | None = None


class DropQueuedEvents(Event[int], frozen=True, kw_only=True):
    """Withdraw events from the Dags that are owed them. Answers how many there were."""

    dag_id: str | None = None
    asset_id: int | None = None
    before: datetime | None = None
