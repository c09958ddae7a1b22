"""Every `schedule=` as plain data. `engine.timetables` works out the times that they stand for."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct, field

from dexaflow.model.assets import AssetCondition, AssetKey, AssetLink
from dexaflow.model.states import RunType

Zone = str | int
"""An IANA name, or a fixed offset in seconds east of UTC."""


def time_zone(zone: Zone) -> tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))


class DataInterval(Struct, frozen=True):
    start: datetime
    end: datetime


class RunInfo(Struct, frozen=True):
    """One run that a timetable asks for."""

    run_after: datetime
    data_interval: DataInterval | None
    partition_key: str | None = None
    partition_date: datetime | None = None
    run_id: str | None = None
    """Set when a user's own timetable has named it."""

    @property
    def logical_date(self) -> datetime | None:
        return self.data_interval.start if self.data_interval else None


class TimeRestriction(Struct, frozen=True):
    """The bounds on a Dag's scheduled runs, from its own dates and its tasks'."""

    earliest: datetime | None = None
    latest: datetime | None = None
    catchup: bool = False


class RelativeDelta(Struct, frozen=True):
    """A step on the calendar, such as one month: dateutil's `relativedelta`."""

    arguments: dict[str, int | float]
    weekday: tuple[int, int | None] | None = None


Delta = timedelta | RelativeDelta


class _Timetable(Struct, frozen=True, tag=True, kw_only=True):
    """The words that the UI shows for a schedule, and what is true of most schedules."""

    type_name: str = ""
    summary: str = ""
    description: str = ""

    @property
    def asset_condition(self) -> AssetCondition | None:
        return None

    @property
    def periodic(self) -> bool:
        """Whether it has a series of dates, and so can be backfilled."""
        return True

    @property
    def partitioned(self) -> bool:
        """Whether the schedule gives each of its runs a partition key."""
        return False


class _Aperiodic(_Timetable, frozen=True):
    @property
    def periodic(self) -> bool:
        return False


class NullTimetable(_Aperiodic, frozen=True, kw_only=True):
    type_name: str = "NullTimetable"
    summary: str = "None"
    description: str = "Never, external triggers only"
    partitioned_at_runtime: bool = False


class OnceTimetable(_Aperiodic, frozen=True):
    """`@once`."""


class ContinuousTimetable(_Aperiodic, frozen=True):
    """`@continuous`: a run starts when the last one ends."""


class CronTriggerTimetable(_Timetable, frozen=True):
    """A run at each tick of any of the expressions, covering the `interval` before it."""

    expressions: tuple[str, ...]
    zone: Zone = "UTC"
    interval: Delta = timedelta()
    run_immediately: bool | timedelta = False


class DeltaTriggerTimetable(_Timetable, frozen=True):
    """A run every `delta`, covering the `interval` before it."""

    delta: Delta
    interval: Delta = timedelta()


class CronDataIntervalTimetable(_Timetable, frozen=True):
    """A run for the time between two ticks, once that is over."""

    expression: str
    zone: Zone = "UTC"


class DeltaDataIntervalTimetable(_Timetable, frozen=True):
    """A run for each `delta`, once that is over."""

    delta: Delta


class CronPartitionTimetable(_Timetable, frozen=True):
    """A run at each tick, for the partition that is `run_offset` ticks away."""

    expression: str
    zone: Zone = "UTC"
    run_offset: int = 0
    run_immediately: bool | timedelta = False
    key_format: str = "%Y-%m-%dT%H:%M:%S"

    @property
    def partitioned(self) -> bool:
        return True


class EventsTimetable(_Timetable, frozen=True):
    dates: tuple[datetime, ...]
    """In ascending order."""
    restrict_to_events: bool = False


class CustomTimetable(_Timetable, frozen=True):
    """A user's own class, which only the runtime can evaluate."""

    data: dict[str, Any] = field(default_factory=dict)
    """What it serialises to, so that new arguments make a new version."""
    is_periodic: bool = True
    is_partitioned: bool = False
    partitioned_at_runtime: bool = False

    @property
    def periodic(self) -> bool:
        return self.is_periodic

    @property
    def partitioned(self) -> bool:
        return self.is_partitioned


TimeTimetable = (
    NullTimetable
    | OnceTimetable
    | ContinuousTimetable
    | CronTriggerTimetable
    | DeltaTriggerTimetable
    | CronDataIntervalTimetable
    | DeltaDataIntervalTimetable
    | CronPartitionTimetable
    | EventsTimetable
    | CustomTimetable
)
"""The schedules that know nothing of assets."""


class _AssetTimetable(_Timetable, frozen=True):
    condition: AssetCondition
    time: TimeTimetable = NullTimetable()

    @property
    def asset_condition(self) -> AssetCondition:
        return self.condition

    @property
    def periodic(self) -> bool:
        return self.time.periodic


class AssetTriggeredTimetable(_AssetTimetable, frozen=True):
    """A run whenever the condition is met, and also at each of the times of `time`."""

    batch_events: bool = False
    """One run takes all the events that are waiting. Otherwise each event gets its own."""


class AssetGatedTimetable(_AssetTimetable, frozen=True):
    """`AssetAndTimeSchedule`: a run that is due by `time` waits until the condition is met."""


class PartitionMapperSpec(Struct, frozen=True):
    """Turns one asset's partition keys into the Dag's. Only the runtime can evaluate it."""

    asset: AssetLink
    is_rollup: bool
    data: dict[str, Any]
    """What it serialises to, so that a change of mapper is noticed."""


class Requirement(Struct, frozen=True, kw_only=True):
    """What one partition of a Dag needs from one asset, as its partition mapper says."""

    asset: AssetKey
    keys: frozenset[str] | None = None
    """The window of a rollup. Otherwise any key that maps to the partition will do."""
    count: int = 1
    date: datetime | None = None
    """The moment that the mapper reads from the partition's key."""
    failed: bool = False
    """The mapper raised an error, so nothing meets this."""

    def counted(self, received: set[str]) -> int:
        """How far these keys go towards `count`."""
        if self.failed:
            return 0
        return len(received & self.keys) if self.keys is not None else min(len(received), 1)


class PartitionedAssetTimetable(_AssetTimetable, frozen=True):
    """A run for each partition whose upstream partitions meet the condition."""

    batch_events: bool = False
    mappers: tuple[PartitionMapperSpec, ...] = ()

    @property
    def partitioned(self) -> bool:
        return True


Timetable = (
    TimeTimetable | AssetTriggeredTimetable | AssetGatedTimetable | PartitionedAssetTimetable
)


def time_part(timetable: Timetable) -> TimeTimetable:
    """What decides a schedule's times, leaving its assets aside."""
    return timetable.time if isinstance(timetable, _AssetTimetable) else timetable


def interval_basis(
    run_type: RunType, logical_date: datetime | None, run_after: datetime
) -> datetime | None:
    """The moment from which a triggered run's data interval is inferred, as on Airflow."""
    return run_after if logical_date and run_type is RunType.OPERATOR_TRIGGERED else logical_date
