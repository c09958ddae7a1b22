from datetime import datetime, timedelta
from itertools import islice

import pytest

from dexaflow.engine.timetables import (
    coming_runs,
    manual_interval,
    next_run,
    partition_date,
    runs_between,
    surely_outnumber,
)
from dexaflow.model.errors import UserError
from dexaflow.model.timetable import (
    ContinuousTimetable,
    CronDataIntervalTimetable,
    CronPartitionTimetable,
    CronTriggerTimetable,
    DataInterval,
    DeltaDataIntervalTimetable,
    RelativeDelta,
    RunInfo,
    TimeRestriction,
)


def utc(text):
    return datetime.fromisoformat(f"{text}Z")


def first_times(count, *arguments):
    return [run.run_after for run in islice(coming_runs(*arguments), count)]


def test_a_manual_run_just_after_clocks_advance_gets_a_whole_interval():
    timetable = CronDataIntervalTimetable("0 2 * * *", "Europe/Berlin")
    assert manual_interval(timetable, utc("2025-03-30T01:30")) == DataInterval(
        utc("2025-03-29T01:00"), utc("2025-03-30T01:00")
    )


def test_a_range_of_hours_keeps_its_wall_times_when_clocks_advance():
    timetable = CronTriggerTimetable(("0 9-10 * * *",), "Europe/Berlin")
    start = utc("2025-03-29T00:00")
    assert first_times(4, timetable, None, TimeRestriction(start), start) == [
        utc("2025-03-29T08:00"),
        utc("2025-03-29T09:00"),
        utc("2025-03-30T07:00"),
        utc("2025-03-30T08:00"),
    ]


def test_of_several_crons_only_the_latest_missed_tick_runs():
    timetable = CronTriggerTimetable(("0 6 * * MON", "0 18 * * WED"))
    at = utc("2025-01-01T18:00")
    last = RunInfo(at, DataInterval(at, at))
    assert first_times(2, timetable, last, TimeRestriction(), utc("2025-01-10T00:00")) == [
        utc("2025-01-08T18:00"),
        utc("2025-01-13T06:00"),
    ]


def test_a_continuous_schedule_moves_on_when_the_clock_goes_back():
    at = utc("2025-01-01T12:00")
    last = RunInfo(at, DataInterval(at, at))
    run = next_run(ContinuousTimetable(), last, TimeRestriction(), at - timedelta(hours=1))
    assert run.logical_date > last.logical_date
    assert run.run_after > last.run_after


def test_an_expression_whose_years_are_over_has_no_next_run():
    timetable = CronTriggerTimetable(("0 0 1 1 * 0 2025",))
    at = utc("2025-01-01T00:00")
    last = RunInfo(at, DataInterval(at, at))
    assert next_run(timetable, last, TimeRestriction(catchup=True), at) is None


def test_a_step_that_stops_advancing_ends_the_schedule():
    timetable = DeltaDataIntervalTimetable(RelativeDelta({"day": 15}))
    start = utc("2025-01-01T00:00")
    restriction = TimeRestriction(start, catchup=True)
    assert first_times(3, timetable, None, restriction, start) == [utc("2025-01-15T00:00")]


@pytest.mark.parametrize("expression", ["*/20 2 * * *", "0 * 1 * *", "0 0 * * 1 */30"])
def test_the_quick_count_never_refuses_a_range_that_fits(expression):
    timetable = CronTriggerTimetable((expression,), "Europe/Berlin")
    dates = utc("2025-01-01T07:00"), utc("2025-07-01T07:00")
    count = len(list(runs_between(timetable, *dates)))
    assert not surely_outnumber(timetable, count, *dates)
    assert surely_outnumber(timetable, count // 2, *dates)


def test_a_partition_key_in_another_format_is_refused_by_name():
    with pytest.raises(UserError, match=r"'yesterday'.*'%Y-%m-%d'"):
        partition_date(CronPartitionTimetable("0 0 * * *", key_format="%Y-%m-%d"), "yesterday")
