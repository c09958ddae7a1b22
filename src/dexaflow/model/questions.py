"""Questions about a Dag's schedule and deadlines that only its own code can answer."""

from datetime import datetime

from msgspec import Struct

from dexaflow.model.assets import AssetKey
from dexaflow.model.run import Run
from dexaflow.model.states import RunType
from dexaflow.model.timetable import DataInterval, Requirement, RunInfo, TimeRestriction


class _Question(Struct, frozen=True, tag=True, kw_only=True):
    file: str
    dag_id: str


class NextRuns(_Question, frozen=True, kw_only=True):
    """Gives a list of `RunInfo`, with their ids."""

    last: RunInfo | None
    restriction: TimeRestriction
    limit: int
    until: datetime | None = None
    """Stop after the first run that is later than this."""


class RunsBetween(_Question, frozen=True, kw_only=True):
    """Gives a list of `RunInfo`."""

    earliest: datetime
    latest: datetime
    limit: int


class ManualRun(_Question, frozen=True, kw_only=True):
    """Gives the `RunInfo`, with its id, of a run that someone triggers."""

    run_type: RunType
    run_after: datetime
    logical_date: datetime | None
    data_interval: DataInterval | None
    partition_key: str | None


class SourcePartition(Struct, frozen=True):
    asset: AssetKey
    key: str
    date: datetime | None


class TargetPartition(Struct, frozen=True):
    key: str
    carried_date: datetime | None
    requirements: tuple[Requirement, ...]


class MappedPartition(Struct, frozen=True):
    targets: tuple[TargetPartition, ...] = ()
    error: str | None = None


class MapPartitions(_Question, frozen=True, kw_only=True):
    """Gives a `MappedPartition` for each source."""

    sources: tuple[SourcePartition, ...]
    assets: tuple[AssetKey, ...]
    """Those for which each target needs a requirement."""


class DeadlineTime(_Question, frozen=True, kw_only=True):
    """Gives the time at which the run is late, or None."""

    alert: int
    run: Run
    reference: datetime | None
    """None for a reference of the user's own."""


Question = NextRuns | RunsBetween | ManualRun | MapPartitions
