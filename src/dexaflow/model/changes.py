"""What passes between the engine and the store."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Protocol
from uuid import UUID

from msgspec import Struct, field

from dexaflow.model.alerts import OwedAlert
from dexaflow.model.backfill import Backfill, StoredBackfills
from dexaflow.model.dag import Dag, DagWarning, Version
from dexaflow.model.lineage import AssetEvent, StoredAssets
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


class Changes:
    """The records that one transaction saves and deletes.

    A record is read when the transaction is written, so one that changed five times is written
    once. Deleting a record deletes what belongs to it: a run's tries, a try's XComs.
    """

    def __init__(self) -> None:
        self._saved: dict[int, Struct] = {}
        self.deleted: list[Struct] = []

    def save(self, record: Struct) -> None:
        self._saved[id(record)] = record

    def delete(self, record: Struct) -> None:
        self._saved.pop(id(record), None)
        self.deleted.append(record)

    @property
    def saved(self) -> Collection[Struct]:
        """In the order in which each was first saved."""
        return self._saved.values()

    def __bool__(self) -> bool:
        return bool(self._saved or self.deleted)


class StoredRun(Struct):
    """A run with all that the engine needs in order to go on with it."""

    run: Run
    instances: list[TaskInstance] = field(default_factory=list)
    """The current try of each."""
    regions: list[Region] = field(default_factory=list)
    triggers: list[Trigger] = field(default_factory=list)
    input_requests: list[InputRequest] = field(default_factory=list)
    deadlines: list[Deadline] = field(default_factory=list)


class Snapshot(Struct, kw_only=True):
    """What an engine starts from."""

    dags: list[Dag] = field(default_factory=list)
    versions: list[Version] = field(default_factory=list)
    """The current one of each Dag."""
    runs: list[StoredRun] = field(default_factory=list)
    """Those that are unfinished, or that have an execution or an unfinished callback."""
    executions: list[Execution] = field(default_factory=list)
    callbacks: list[Callback] = field(default_factory=list)
    """The unfinished ones."""
    deadlines: list[Deadline] = field(default_factory=list)
    """Those that are still to come, which a run that has failed keeps."""
    pools: list[Pool] = field(default_factory=list)
    assets: StoredAssets = field(default_factory=StoredAssets)
    backfills: StoredBackfills = field(default_factory=StoredBackfills)
    alerts: list[OwedAlert] = field(default_factory=list)
    warnings: list[DagWarning] = field(default_factory=list)


class History(Protocol):
    """What the store has, for the decisions that reach beyond the runs in memory.

    It has the changes that were taken from the engine, and lacks those that it still holds.
    """

    def version(self, version_id: UUID) -> Version: ...

    def last_version_number(self, dag_id: str) -> int:
        """0 if it has none."""

    def run(self, key: RunKey) -> Run | None: ...

    def stored_run(self, key: RunKey) -> StoredRun | None: ...

    def xcom_keys(self, try_id: UUID) -> list[str]: ...

    def runs(
        self,
        dag_id: str,
        *,
        earliest: datetime | None = None,
        latest: datetime | None = None,
        limit: int | None = None,
    ) -> Sequence[Run]:
        """Those with a logical date within these bounds, inclusive, the latest first."""

    def undated_runs(self, dag_id: str) -> list[RunKey]:
        """Those with no logical date, the latest first."""

    def last_successes(self, dag_id: str, limit: int) -> Sequence[Run]:
        """The successful runs that were due last."""

    def last_runs(self, dag_id: str, limit: int) -> Sequence[Run]:
        """Those that were due last, in any state."""

    def last_scheduled_run(self, dag_id: str, before: datetime) -> Run | None:
        """The one that was due last, before this time."""

    def dated_runs(self, dag_id: str, earliest: datetime, latest: datetime) -> Sequence[Run]:
        """Those with a logical or partition date within these bounds, as they were made."""

    def backfill(self, backfill_id: int) -> Backfill | None: ...

    def asset_events(self, ids: Collection[int]) -> Sequence[AssetEvent]: ...

    def consumed_events(self, key: RunKey) -> Sequence[AssetEvent]: ...

    def unconsumed_events(
        self, dag_id: str, asset_ids: Collection[int], alias_ids: Collection[int]
    ) -> Sequence[AssetEvent]:
        """The events of these assets and aliases that no run of the Dag has had."""
