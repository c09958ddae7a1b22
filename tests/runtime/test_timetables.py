from datetime import UTC, datetime, timedelta

import pytest
from airflow import sdk
from airflow.timetables.base import DagRunInfo, DataInterval, Timetable

from dexaflow.model.assets import AssetKey
from dexaflow.model.errors import UserError
from dexaflow.model.questions import (
    ManualRun,
    MapPartitions,
    NextRuns,
    RunsBetween,
    SourcePartition,
)
from dexaflow.model.states import RunType
from dexaflow.model.timetable import TimeRestriction
from dexaflow.runtime.timetables import answer

ABOUT = {"file": "sales.py", "dag_id": "sales"}
HOURLY, DAILY = AssetKey("hourly", "hourly"), AssetKey("daily", "daily")


def january(day):
    return datetime(2025, 1, day, tzinfo=UTC)


class Workdays(Timetable):
    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        start = last.end if last else restriction.earliest
        while start.weekday() > 4:
            start = start.add(days=1)
        if restriction.latest and start > restriction.latest:
            return None
        return DagRunInfo.interval(start, start.add(days=1))

    def infer_manual_data_interval(self, *, run_after):
        return DataInterval(run_after.start_of("day"), run_after.start_of("day").add(days=1))

    def generate_run_id(self, *, run_type, run_after, data_interval, **extra):
        return f"{run_type}_{data_interval.start:%a}"


def ask(question, schedule):
    return answer(question, sdk.DAG("sales", schedule=schedule))


@pytest.mark.parametrize(
    "schedule", [Workdays(), sdk.AssetOrTimeSchedule(timetable=Workdays(), assets=[sdk.Asset("a")])]
)
def test_a_users_timetable_gives_its_due_runs_and_one_more(schedule):
    restriction = TimeRestriction(january(2), catchup=True)
    question = NextRuns(last=None, restriction=restriction, limit=50, until=january(5), **ABOUT)
    assert [run.run_id for run in ask(question, schedule)] == [
        "scheduled_Thu",
        "scheduled_Fri",
        "scheduled_Mon",
    ]


def test_a_users_timetable_gives_the_runs_of_a_backfill():
    question = RunsBetween(earliest=january(3), latest=january(7), limit=50, **ABOUT)
    dates = [run.logical_date for run in ask(question, Workdays())]
    assert dates == [january(3), january(6), january(7)]


def test_a_users_timetable_shapes_a_manual_run():
    noon = january(3) + timedelta(hours=12)
    question = ManualRun(
        run_type=RunType.MANUAL,
        run_after=noon,
        logical_date=noon,
        data_interval=None,
        partition_key=None,
        **ABOUT,
    )
    run = ask(question, Workdays())
    assert (run.run_id, run.data_interval.start) == ("manual_Fri", january(3))


def test_a_timetable_that_does_not_move_on_gives_one_run_and_then_an_error():
    class Stuck(Timetable):
        def next_dagrun_info(self, **_):
            return DagRunInfo.exact(january(1))

    [run] = ask(NextRuns(last=None, restriction=TimeRestriction(), limit=5, **ABOUT), Stuck())
    with pytest.raises(UserError, match="2025-01-01"):
        ask(NextRuns(last=run, restriction=TimeRestriction(), limit=5, **ABOUT), Stuck())


def map_keys(mapper, *keys):
    hourly, daily = sdk.Asset("hourly"), sdk.Asset("daily")
    schedule = sdk.PartitionedAssetTimetable(
        assets=hourly & daily, partition_mapper_config={hourly: mapper}
    )
    sources = tuple(SourcePartition(HOURLY, key, None) for key in keys)
    return ask(MapPartitions(sources=sources, assets=(HOURLY, DAILY), **ABOUT), schedule)


@pytest.mark.parametrize(("policy", "count"), [(sdk.WaitForAll(), 24), (sdk.MinimumCount(-4), 20)])
def test_a_rollup_says_which_keys_it_waits_for_and_how_many(policy, count):
    rollup = sdk.RollupMapper(
        upstream_mapper=sdk.StartOfDayMapper(), window=sdk.DayWindow(), wait_policy=policy
    )
    [mapped] = map_keys(rollup, "2025-01-02T07:00:00")
    [target] = mapped.targets
    hourly, daily = target.requirements
    assert target.key == "2025-01-02"
    assert (len(hourly.keys), hourly.count, hourly.date) == (24, count, january(2))
    assert (daily.keys, daily.count) == (None, 1)


def test_a_key_that_cannot_be_mapped_does_not_stop_the_next():
    bad, good = map_keys(sdk.StartOfDayMapper(), "noon", "2025-01-02T07:00:00")
    assert "partition 'noon' of the asset 'hourly'" in bad.error
    assert [target.key for target in good.targets] == ["2025-01-02"]
