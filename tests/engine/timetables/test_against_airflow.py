"""Seeded schedules, zones and dates, each put to Airflow's timetable classes and to ours."""

import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pendulum
import pytest
from airflow import sdk
from airflow.models.dagrun import DagRun
from airflow.sdk.definitions.timetables.simple import ContinuousTimetable, OnceTimetable
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables import base, events, interval, simple, trigger
from airflow.utils.types import DagRunType
from dateutil.relativedelta import MO, relativedelta

from dexaflow.engine import timetables
from dexaflow.model.timetable import DataInterval, RunInfo, TimeRestriction
from dexaflow.runtime.describe.timetable import describe_timetable

ZONES = [
    "UTC",
    "Europe/Berlin",
    "Europe/Dublin",  # Its winter is the exception, not its summer.
    "America/New_York",
    "America/St_Johns",
    "America/Havana",  # Changes at midnight, as do the next two.
    "America/Santiago",
    "Asia/Beirut",
    "Australia/Lord_Howe",  # By half an hour.
    "Antarctica/Troll",  # By two hours.
    "Pacific/Chatham",
    "Africa/Casablanca",
    "Asia/Kolkata",
]
CRON_FIELDS = [
    ["0", "0", "30", "15,45", "*/20", "*/7", "59"],
    ["*", "*", "0", "1", "2", "3", "23", "0-3", "*/2", "1,2", "9-10", "0-23"],
    ["*"] * 6 + ["1", "*/2", "L", "25-31"],
    ["*"] * 6 + ["3,10", "*/3"],
    ["*"] * 6 + ["0", "1-5", "SAT,SUN"],
]
PRESETS = ["@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly"]
DELTAS = [
    timedelta(minutes=7),
    timedelta(hours=1),
    timedelta(days=1),
    timedelta(days=3, seconds=1),
    pendulum.duration(days=1),
    relativedelta(hours=5),
    relativedelta(weeks=1, weekday=MO),
    relativedelta(months=1),
    relativedelta(months=3, day=1),
    relativedelta(years=1),
]


def clock_changes(name):
    zone, hour = ZoneInfo(name), timedelta(hours=1)
    hours = (datetime(2025, 1, 1, tzinfo=UTC) + n * hour for n in range(365 * 24))
    changes = [
        at
        for at in hours
        if at.astimezone(zone).utcoffset() != (at - hour).astimezone(zone).utcoffset()
    ]
    return changes or [datetime(2025, 1, 31, tzinfo=UTC)]


CHANGES = {zone: clock_changes(zone) for zone in ZONES}


class Case:
    """One seed's zone, and moments that crowd around one of its clock changes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.zone = self.pick(ZONES)
        self.change = self.pick(CHANGES[self.zone])

    def moment(self):
        reach = self.pick([8, 8, 12, 200, 5000])
        moment = self.change + timedelta(minutes=15 * self.random.randint(-reach, reach))
        jitter = self.pick([0, 0, 0, 0.000001, -0.000001, 61.5, -299])
        return pendulum.instance(moment + timedelta(seconds=jitter))

    def cron(self):
        if self.random.random() < 0.1:
            return self.pick(PRESETS)
        return " ".join(map(self.pick, CRON_FIELDS))

    def trigger_settings(self):
        return {
            "timezone": self.pick([self.zone] * 9 + [pendulum.FixedTimezone(-12600)]),
            "run_immediately": self.pick([False, True, timedelta(minutes=20)]),
        }

    def interval(self):
        return self.pick([timedelta(), timedelta(), *DELTAS])


KINDS = {
    "cron trigger": lambda case: sdk.CronTriggerTimetable(
        case.cron(), interval=case.interval(), **case.trigger_settings()
    ),
    "cron data interval": lambda case: sdk.CronDataIntervalTimetable(case.cron(), case.zone),
    "multiple cron": lambda case: sdk.MultipleCronTriggerTimetable(
        case.cron(), case.cron(), interval=case.interval(), **case.trigger_settings()
    ),
    "cron partition": lambda case: sdk.CronPartitionTimetable(
        case.cron(), run_offset=case.pick([None, -2, -1, 1]), **case.trigger_settings()
    ),
    "delta trigger": lambda case: sdk.DeltaTriggerTimetable(
        case.pick(DELTAS), interval=case.interval()
    ),
    "delta data interval": lambda case: sdk.DeltaDataIntervalTimetable(case.pick(DELTAS)),
    "events": lambda case: sdk.EventsTimetable(
        sorted(case.moment() for _ in range(case.pick([0, 1, 6]))),
        restrict_to_events=case.pick([True, False]),
    ),
    "once": lambda case: OnceTimetable(),
    "asset or time": lambda case: sdk.AssetOrTimeSchedule(
        timetable=sdk.CronDataIntervalTimetable(case.cron(), case.zone), assets=[sdk.Asset("a")]
    ),
    "asset and time": lambda case: sdk.AssetAndTimeSchedule(
        timetable=sdk.CronTriggerTimetable(case.cron(), case.zone), assets=[sdk.Asset("a")]
    ),
}
SEEDS = {"cron trigger": 1000, "cron data interval": 1000, "cron partition": 300}


@pytest.fixture
def clock(monkeypatch):
    """What Airflow's timetables take for the present."""
    clock = SimpleNamespace(now=None)
    for module in (trigger, interval, simple.timezone, events.timezone):
        monkeypatch.setattr(module, "utcnow", lambda: clock.now)
    monkeypatch.setattr(trigger, "time", SimpleNamespace(time=lambda: clock.now.timestamp()))
    monkeypatch.setattr(trigger, "log", SimpleNamespace(info=lambda *args, **fields: None))
    monkeypatch.setattr(trigger, "get_random_string", lambda: "nonce")
    return clock


def plain(moment):
    return moment and datetime.fromisoformat(moment.isoformat()).astimezone(UTC)


def plain_interval(covered):
    return covered and DataInterval(plain(covered.start), plain(covered.end))


def plain_run(run):
    return run and RunInfo(
        plain(run.run_after),
        plain_interval(run.data_interval),
        run.partition_key,
        plain(run.partition_date),
    )


def both(timetable):
    ours = describe_timetable(SimpleNamespace(dag_id="any", timetable=timetable))
    return ours, coerce_to_core_timetable(timetable)


@pytest.mark.parametrize("kind", KINDS)
def test_next_runs_manual_intervals_and_run_ids_are_airflows(kind, clock):
    runs_compared = 0
    for seed in range(SEEDS.get(kind, 150)):
        case = Case(f"{kind} {seed}")
        ours, theirs = both(KINDS[kind](case))
        earliest = case.pick([None, case.moment(), case.moment()])
        latest = case.pick([None, None, None, case.moment()])
        catchup = case.pick([True, False])
        limits = TimeRestriction(plain(earliest), plain(latest), catchup)
        # Some begin with a run that an earlier schedule made.
        last = case.pick([None, None, base.DagRunInfo.exact(case.moment())])
        for clock.now in sorted(case.moment() for _ in range(3)):
            context = f"{ours} after {last} at {clock.now} within {limits}"
            run = timetables.next_run(ours, plain_run(last), limits, plain(clock.now))
            try:
                last = theirs.next_dagrun_info_v2(
                    last_dagrun_info=last,
                    restriction=base.TimeRestriction(earliest, latest, catchup),
                )
            except ValueError:
                # Airflow gives up on a few moments near a clock change. We must still move on.
                assert run is None or last is None or run.logical_date > last.logical_date, context
                break
            assert run == plain_run(last), context
            if last is None:
                break
            runs_compared += 1
            their_id = theirs.generate_run_id(
                run_type=DagRunType.SCHEDULED,
                run_after=last.run_after,
                data_interval=last.data_interval,
                partition_key=last.partition_key,
            )
            assert timetables.timetable_run_id(ours, "scheduled", run, "nonce") == their_id
        moment = case.moment()
        expected = plain_interval(theirs.infer_manual_data_interval(run_after=moment))
        assert timetables.manual_interval(ours, plain(moment)) == expected, f"{ours} at {moment}"
    assert runs_compared > 50


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "once"])
def test_the_runs_of_a_backfill_are_airflows(kind, clock):
    from airflow.serialization.definitions.dag import SerializedDAG

    for seed in range(25):
        case = Case(f"backfill {kind} {seed}")
        ours, theirs = both(KINDS[kind](case))
        earliest = pendulum.instance(case.change - timedelta(hours=case.pick([3, 14])))
        latest = clock.now = pendulum.instance(case.change + timedelta(hours=case.pick([3, 14])))
        dag = SimpleNamespace(dag_id="any", timetable=theirs)
        expected = list(
            map(plain_run, SerializedDAG.iter_dagrun_infos_between(dag, earliest, latest))
        )
        assert list(timetables.runs_between(ours, plain(earliest), plain(latest))) == expected, ours
        for run in expected[:3]:
            key = run.partition_key
            assert timetables.partition_date(ours, key) == plain(theirs.resolve_partition_date(key))


def test_continuous_runs_are_airflows(clock):
    ours, theirs = both(ContinuousTimetable())
    start = pendulum.datetime(2025, 1, 1)
    last = None
    for clock.now in (start.add(hours=n) for n in (1, 2, 5, 30)):
        limits = (start, start.add(days=1), False)
        run = timetables.next_run(
            ours, plain_run(last), TimeRestriction(*map(plain, limits[:2])), plain(clock.now)
        )
        last = theirs.next_dagrun_info_v2(
            last_dagrun_info=last, restriction=base.TimeRestriction(*limits)
        )
        assert run == plain_run(last)


@pytest.mark.parametrize("dated", [True, False])
def test_plain_run_ids_are_airflows(dated, monkeypatch):
    monkeypatch.setattr("airflow.models.dagrun.get_random_string", lambda: "nonce")
    at = datetime(2025, 1, 2, 3, 4, 5, 6, tzinfo=UTC)
    run = RunInfo(at, DataInterval(at, at) if dated else None)
    expected = DagRun.generate_run_id(
        run_type="backfill", logical_date=run.logical_date, run_after=at
    )
    assert timetables.plain_run_id("backfill", run, "nonce") == expected


@pytest.mark.parametrize("kind", KINDS)
def test_both_of_airflows_classes_get_the_words_that_its_ui_shows(kind):
    for seed in range(10):
        ours, theirs = both(KINDS[kind](Case(seed)))
        for word in ("type_name", "summary", "description", "periodic", "partitioned"):
            assert getattr(ours, word) == getattr(theirs, word)
        assert both(theirs)[0] == ours
