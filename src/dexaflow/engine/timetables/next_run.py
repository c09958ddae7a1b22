"""The run that follows the last one, and the data interval of a run that is started by hand."""

from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta

from dexaflow.engine.timetables.ticks import (
    CronTicks,
    DeltaTicks,
    NoLaterTickError,
    Ticks,
    duration,
)
from dexaflow.model.spec import DagSpec, TaskSpec
from dexaflow.model.timetable import (
    ContinuousTimetable,
    CronDataIntervalTimetable,
    CronPartitionTimetable,
    CronTriggerTimetable,
    CustomTimetable,
    DataInterval,
    Delta,
    DeltaDataIntervalTimetable,
    DeltaTriggerTimetable,
    EventsTimetable,
    NullTimetable,
    OnceTimetable,
    RunInfo,
    TimeRestriction,
    Timetable,
    TimeTimetable,
    time_part,
)

_INSTANT = timedelta(microseconds=1)


def is_custom(timetable: Timetable) -> bool:
    return isinstance(time_part(timetable), CustomTimetable)


def time_restriction(spec: DagSpec) -> TimeRestriction:
    """A Dag runs from its earliest task's start date, and for as long as any task has not ended."""
    parts: list[DagSpec | TaskSpec] = [spec, *spec.tasks]
    starts = [part.start_date for part in parts if part.start_date]
    latest = spec.end_date
    if all(task.end_date for task in spec.tasks):
        latest = max((part.end_date for part in parts if part.end_date), default=None)
    return TimeRestriction(min(starts, default=None), latest, spec.catchup)


def next_run(
    timetable: Timetable, last: RunInfo | None, restriction: TimeRestriction, now: datetime
) -> RunInfo | None:
    """The scheduled run after `last`, or None if there will be none. It may be due already."""
    earliest = restriction.earliest and restriction.earliest.astimezone(UTC)
    restriction = TimeRestriction(earliest, restriction.latest, restriction.catchup)
    try:
        return _next_run(time_part(timetable), last, restriction, now.astimezone(UTC))
    except (NoLaterTickError, OverflowError, ValueError):
        return None  # Its steps, its years or the calendar's have run out.


def manual_interval(timetable: Timetable, logical_date: datetime) -> DataInterval:
    """The data interval of a run that is triggered with a logical date and no interval."""
    moment = logical_date.astimezone(UTC)
    match time_part(timetable):
        case CronTriggerTimetable(interval=interval) | DeltaTriggerTimetable(interval=interval):
            return DataInterval(moment - duration(interval), moment)
        case CronDataIntervalTimetable(expression, zone):
            ticks = CronTicks(expression, zone)
            end = ticks.at_or_before(moment)
            return DataInterval(ticks.before(end), end)
        case DeltaDataIntervalTimetable(delta):
            return DataInterval(moment - duration(delta), moment)
        case EventsTimetable(dates, restrict_to_events=True) if dates:
            moment = dates[max(bisect_right(dates, moment) - 1, 0)]
        case CustomTimetable(type_name=name):
            raise TypeError(f"only the runtime can evaluate {name}")
    return DataInterval(moment, moment)


def partition_run(timetable: CronPartitionTimetable, tick: datetime, offset: int) -> RunInfo:
    """The run at `tick`, for the partition that is `offset` ticks from it."""
    ticks = CronTicks(timetable.expression, timetable.zone)
    date = tick
    for _ in range(abs(offset)):
        date = ticks.after(date) if offset > 0 else ticks.before(date)
    return RunInfo(tick, None, date.astimezone(ticks.zone).strftime(timetable.key_format), date)


def _next_run(
    timetable: TimeTimetable, last: RunInfo | None, limits: TimeRestriction, now: datetime
) -> RunInfo | None:
    covered = last.data_interval if last else None
    match timetable:
        case NullTimetable():
            return None
        case OnceTimetable():
            return None if covered else _ending_at(limits.earliest or now, timedelta(), limits)
        case ContinuousTimetable():
            return _next_continuous(covered, limits, now)
        case EventsTimetable(dates):
            return _next_event(dates, covered, limits, now)
        case CronTriggerTimetable():
            return _next_of_crons(timetable, covered, limits, now)
        case DeltaTriggerTimetable(delta, interval):
            previous = covered.end if covered else None
            tick = _next_tick(DeltaTicks(delta), previous, True, limits, now)
            return _ending_at(tick, interval, limits)
        case CronPartitionTimetable():
            return _next_partition(timetable, last, limits, now)
        case CronDataIntervalTimetable(expression, zone):
            return _next_interval(CronTicks(expression, zone), covered, limits, now)
        case DeltaDataIntervalTimetable(delta):
            return _next_interval(DeltaTicks(delta), covered, limits, now)
        case CustomTimetable(type_name=name):
            raise TypeError(f"only the runtime can evaluate {name}")


def _too_late(moment: datetime, limits: TimeRestriction) -> bool:
    return limits.latest is not None and moment > limits.latest


def _ending_at(end: datetime, length: Delta, limits: TimeRestriction) -> RunInfo | None:
    if _too_late(end, limits):
        return None
    return RunInfo(end, DataInterval(end - duration(length), end))


def _next_continuous(
    covered: DataInterval | None, limits: TimeRestriction, now: datetime
) -> RunInfo | None:
    if covered is None:
        start = limits.earliest or now
        end = max(start, now)
    else:
        # Both ends move on even if the clock has not, since they name the run.
        start = max(covered.end, covered.start + _INSTANT)
        end = max(now, covered.end + _INSTANT)
    return None if _too_late(end, limits) else RunInfo(end, DataInterval(start, end))


def _next_event(
    dates: tuple[datetime, ...],
    covered: DataInterval | None,
    limits: TimeRestriction,
    now: datetime,
) -> RunInfo | None:
    index = max(
        bisect_left(dates, limits.earliest) if limits.earliest else 0,
        bisect_left(dates, now) if not limits.catchup else 0,
        bisect_right(dates, covered.end) if covered else 0,
    )
    return _ending_at(dates[index], timedelta(), limits) if index < len(dates) else None


def _next_of_crons(
    timetable: CronTriggerTimetable,
    covered: DataInterval | None,
    limits: TimeRestriction,
    now: datetime,
) -> RunInfo | None:
    previous = covered.end if covered else None
    runs: dict[datetime, RunInfo] = {}
    for expression in timetable.expressions:
        ticks = CronTicks(expression, timetable.zone)
        tick = _next_tick(ticks, previous, timetable.run_immediately, limits, now)
        if (run := _ending_at(tick, timetable.interval, limits)) and run.logical_date:
            runs.setdefault(run.logical_date, run)
    if not runs:
        return None
    missed = [] if limits.catchup else [date for date in runs if date <= now]
    return runs[max(missed) if missed else min(runs)]


def _next_partition(
    timetable: CronPartitionTimetable, last: RunInfo | None, limits: TimeRestriction, now: datetime
) -> RunInfo | None:
    ticks = CronTicks(timetable.expression, timetable.zone)
    previous = last.run_after if last else None
    tick = _next_tick(ticks, previous, timetable.run_immediately, limits, now)
    return None if _too_late(tick, limits) else partition_run(timetable, tick, timetable.run_offset)


def _next_tick(
    ticks: Ticks,
    last: datetime | None,
    run_immediately: bool | timedelta,
    limits: TimeRestriction,
    now: datetime,
) -> datetime:
    """When a trigger timetable fires next. Without catch-up, only the latest missed tick counts."""
    if last is not None:
        tick = ticks.after(last)
    elif limits.earliest is not None:
        tick = ticks.at_or_after(limits.earliest)
    else:
        tick = _first_tick(ticks, run_immediately, now)
    if limits.catchup:
        return tick
    if limits.earliest is not None and last is not None:
        tick = max(tick, ticks.at_or_after(limits.earliest))
    return max(tick, ticks.at_or_before(now))


def _first_tick(ticks: Ticks, run_immediately: bool | timedelta, now: datetime) -> datetime:
    """A Dag with no start date takes the tick that has just gone by, if it was recent enough."""
    past, coming = ticks.at_or_before(now), ticks.at_or_after(now)
    if run_immediately is True:
        return past
    if run_immediately is False:
        run_immediately = max((coming - past) / 10, timedelta(minutes=5))
    return past if now - past <= run_immediately else coming


def _next_interval(
    ticks: Ticks, covered: DataInterval | None, limits: TimeRestriction, now: datetime
) -> RunInfo | None:
    starts = []
    if limits.earliest is not None:
        starts.append(ticks.at_or_after(limits.earliest))
    if not limits.catchup:
        starts.append(_start_of_last_whole_interval(ticks, limits.earliest, now))
    if covered is not None:
        starts.append(ticks.at_or_before(covered.end))
    if not starts:
        return None
    start = max(starts)
    # After a change of schedule, the last run may have begun later than this one would.
    while covered is not None and start <= covered.start:
        start = ticks.after(start)
    if _too_late(start, limits):
        return None
    end = ticks.after(start)
    return RunInfo(end, DataInterval(start, end))


def _start_of_last_whole_interval(
    ticks: Ticks, earliest: datetime | None, now: datetime
) -> datetime:
    if isinstance(ticks, DeltaTicks):
        return ticks.before(ticks.floor(now, anchor=earliest or now))
    return ticks.before(ticks.at_or_before(now))
