"""A schedule's runs one after another: those to come, and those between two dates."""

from collections.abc import Iterator
from datetime import datetime

from dexaflow.engine.timetables.next_run import next_run, partition_run
from dexaflow.engine.timetables.ticks import CronTicks, moment_of
from dexaflow.model.timetable import (
    CronDataIntervalTimetable,
    CronPartitionTimetable,
    CronTriggerTimetable,
    RunInfo,
    TimeRestriction,
    Timetable,
    time_part,
)


def coming_runs(
    timetable: Timetable, last: RunInfo | None, restriction: TimeRestriction, now: datetime
) -> Iterator[RunInfo]:
    """The runs after `last`, if each is made on time. There may be no end to them."""
    while last := next_run(timetable, last, restriction, now):
        yield last
        now = max(now, last.run_after)


def surely_outnumber(
    timetable: Timetable, limit: int, earliest: datetime, latest: datetime
) -> bool:
    """A quick way to refuse a range, since listing the ticks of a cron expression is slow."""
    match time_part(timetable):
        case CronTriggerTimetable(expressions, zone):
            ticks = [CronTicks(expression, zone) for expression in expressions]
        case CronDataIntervalTimetable(expression, zone) | CronPartitionTimetable(expression, zone):
            ticks = [CronTicks(expression, zone)]
        case _:
            return False
    try:
        return any(each.outnumber(limit, earliest, latest) for each in ticks)
    except ValueError:
        return False  # The expression's years have run out.


def runs_between(timetable: Timetable, earliest: datetime, latest: datetime) -> Iterator[RunInfo]:
    """The runs of a backfill, both ends included. The timetable is periodic."""
    if not isinstance(timetable, CronPartitionTimetable):
        restriction = TimeRestriction(earliest, latest, catchup=True)
        yield from coming_runs(timetable, None, restriction, earliest)
        return
    # Partitions are named by wall time, so the bounds are read off the timetable's own clock.
    ticks = CronTicks(timetable.expression, timetable.zone)
    first, end = (moment_of(bound.replace(tzinfo=None), ticks.zone) for bound in (earliest, latest))
    tick = ticks.at_or_after(first)
    while tick <= end:
        yield partition_run(timetable, tick, offset=0)
        tick = ticks.after(tick)
