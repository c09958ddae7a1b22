from datetime import timedelta

import pytest

from dexaflow.model.commands import DeleteRun, RetireDag, SetPool, TriggerRun
from dexaflow.model.run import Pool
from dexaflow.model.spec import TaskSpec
from dexaflow.model.states import RunState, SchedulingState, TriggeredBy
from dexaflow.model.timetable import (
    ContinuousTimetable,
    CronTriggerTimetable,
    CustomTimetable,
    DataInterval,
    DeltaTriggerTimetable,
    EventsTimetable,
    OnceTimetable,
    RunInfo,
)
from dexaflow.scheduler.catalog import registry
from tests.scheduler.automation.world import DAILY, ON_SQLITE, World, january

pytestmark = ON_SQLITE

ACTIVE, PAUSED, DRAINING = SchedulingState.ACTIVE, SchedulingState.PAUSED, SchedulingState.DRAINING


def test_a_run_is_made_at_its_time_and_not_before(world):
    world.add(timetable=DAILY)
    assert world.dag().next_run_after == january(11)
    world.go_to(january(11) - timedelta(microseconds=1))
    assert world.runs() == []
    world.go_to(january(11))
    assert [run.run_id for run in world.runs()] == ["scheduled__2025-01-11T00:00:00+00:00"]
    assert len(world.working()) == 1
    assert world.dag().next_run_after == january(12)


def test_steps_do_not_drift_when_the_timer_is_a_little_late(world):
    world.add(timetable=DeltaTriggerTimetable(timedelta(hours=1)))
    world.wait(hours=1, seconds=2)
    assert world.dates() == [january(10, 12), january(10, 13)]


def test_catch_up_runs_every_date_in_order_within_max_active_runs(world):
    world.add(timetable=DAILY, start_date=january(1), catchup=True, max_active_runs=3)
    assert world.dates() == [january(1), january(2), january(3)]
    world.finish_all()
    assert world.dates() == [january(day) for day in range(1, 11)]


def test_runs_lie_between_the_first_tasks_start_and_the_last_tasks_end(world):
    early = TaskSpec(task_id="early", start_date=january(3), end_date=january(4))
    late = TaskSpec(task_id="late", start_date=january(4), end_date=january(5))
    world.add("sales", early, late, timetable=DAILY, catchup=True)
    assert world.dates() == [january(3), january(4), january(5)]
    assert world.dag().next_run_after is None


@pytest.mark.parametrize("absence", ["go_to", "restart_at"])
@pytest.mark.parametrize(("catchup", "days"), [(True, [10, 11, 12, 13]), (False, [10, 13])])
def test_after_sleep_or_downtime_only_catch_up_owes_the_dates_between(
    world, absence, catchup, days
):
    world.add(timetable=DAILY, start_date=january(10), catchup=catchup)
    getattr(world, absence)(january(13, 5))
    assert world.dates() == list(map(january, days))


def test_a_restart_across_an_event_date_does_not_lose_it(world):
    world.add(timetable=EventsTimetable((january(11),)))
    world.restart_at(january(11) + timedelta(seconds=5))
    assert world.dates() == [january(11)]


@pytest.mark.parametrize("timetable", [DAILY, DeltaTriggerTimetable(timedelta(days=1))])
def test_a_clock_that_goes_back_doubles_no_run(world, timetable):
    world.add(timetable=timetable, start_date=january(10), catchup=True)
    world.go_to(january(11, 1))
    world.restart_at(january(10, 22))
    world.go_to(january(11, 1))
    assert world.dates() == [january(10), january(11)]


@pytest.mark.parametrize("fault", ["fails", "holds but reports failure"])
def test_a_commit_in_doubt_makes_the_run_once(world, fault):
    world.add(timetable=DAILY)
    world.unreliable.next_commit = fault
    world.go_to(january(11))
    world.agent.connect()
    assert world.dates() == [january(11)]
    assert len(world.working()) == 1


def test_a_date_that_was_run_by_hand_is_passed_over(world):
    world.add(timetable=DAILY, start_date=january(8), catchup=True, state=PAUSED)
    world.command(TriggerRun(dag_id="sales", logical_date=january(9), triggered_by=TriggeredBy.UI))
    world.set_state(ACTIVE)
    assert [(run.logical_date.day, run.run_type) for run in world.runs()] == [
        (9, "manual"),
        (8, "scheduled"),
        (10, "scheduled"),
    ]


def test_a_deleted_run_is_not_made_again(world):
    world.add(timetable=OnceTimetable(), start_date=january(1))
    world.finish_all()
    world.command(DeleteRun(world.runs()[0].key))
    world.restart_at(january(11))
    assert world.runs() == []


def test_deleting_the_run_of_a_clock_that_was_ahead_frees_the_schedule(world):
    world.add(timetable=DAILY)
    world.go_to(january(30))
    world.finish_all()
    world.go_to(january(10, 13))
    world.command(DeleteRun(world.runs()[0].key))
    assert world.dag().next_run_after == january(11)


def test_freeing_the_schedule_does_not_catch_up_on_history_that_was_removed(world):
    world.add(timetable=DAILY, start_date=january(8), catchup=True)
    world.go_to(january(11))
    world.finish_all()
    world.go_to(january(10, 13))
    oldest, *_, from_the_future = world.runs()
    world.command(DeleteRun(oldest.key))
    world.command(DeleteRun(from_the_future.key))
    assert world.dates() == [january(9), january(10)]
    assert world.dag().next_run_after == january(11)


def test_of_several_crons_a_pause_leaves_only_the_latest_missed_tick(world):
    world.now = january(1, 18)
    world.add(timetable=CronTriggerTimetable(("0 6 * * MON", "0 18 * * WED")), start_date=world.now)
    world.set_state(PAUSED)
    world.go_to(january(10))
    world.set_state(ACTIVE)
    assert world.dates() == [january(1, 18), january(8, 18)]
    assert world.dag().next_run_after == january(13, 6)


def test_a_changed_schedule_goes_on_from_the_last_run(world):
    world.add(timetable=DAILY, start_date=january(9), catchup=True)
    world.add(timetable=CronTriggerTimetable(("0 */6 * * *",)), start_date=january(9), catchup=True)
    assert world.dates() == [january(9), january(10), january(10, 6), january(10, 12)]


def test_a_dag_whose_file_is_broken_makes_no_runs_until_it_is_mended(world):
    world.add(timetable=DAILY)
    world.command(RetireDag("sales"))
    world.go_to(january(11))
    assert world.runs() == []
    world.add(timetable=DAILY)
    assert world.dates() == [january(11)]


def test_raising_max_active_runs_starts_the_runs_that_were_queued(world):
    world.add(max_active_runs=2)
    for number in range(6):
        world.trigger(f"run{number}")
    world.add(max_active_runs=5)
    assert [run.state for run in world.runs()] == ["running"] * 5 + ["queued"]


def test_a_busy_pool_does_not_starve_another(world):
    for name, count, weight in (("a", 100, 10), ("b", 10, 1)):
        world.command(SetPool(Pool(name=name, slots=4)))
        tasks = (TaskSpec(task_id=f"t{n}", pool=name, priority_weight=weight) for n in range(count))
        world.add(name, *tasks)
        world.trigger(dag_id=name)
    assert (len(world.working("a")), len(world.working("b"))) == (4, 4)


def test_a_continuous_dag_starts_each_run_as_the_last_one_ends(world):
    world.add(timetable=ContinuousTimetable(), start_date=january(10), max_active_runs=1)
    for _ in range(2):
        world.wait(seconds=1)
        world.finish(world.working()[0])
    assert [run.state for run in world.runs()] == ["success", "success", "running"]


def test_too_many_failures_in_a_row_pause_the_dag(world):
    limits = {"max_active_runs": 1, "max_consecutive_failed_dag_runs": 2}
    world.add(timetable=DAILY, start_date=january(1), catchup=True, **limits)
    for fail in (True, False, True, True):
        assert not world.dag().is_paused
        world.finish(world.working()[0], fail=fail)
    assert world.dag().is_paused
    assert len(world.runs()) == 4


def test_a_draining_dag_finishes_its_runs_and_pauses(world):
    world.add(timetable=DAILY, start_date=january(1), catchup=True, max_active_runs=2)
    world.set_state(DRAINING)
    world.finish_all()
    assert [run.state for run in world.runs()] == [RunState.SUCCESS] * 2
    assert world.dag().is_paused


def test_nothing_starts_by_itself_without_the_job_schedule(store, tmp_path):
    world = World(store, tmp_path, use_job_schedule=False)
    world.add(timetable=DAILY, start_date=january(1), catchup=True)
    assert world.runs() == []


def named(day):
    return RunInfo(january(day), DataInterval(january(day - 1), january(day)), run_id=f"day {day}")


def test_a_users_timetable_is_asked_in_the_runtime(world):
    world.add(timetable=CustomTimetable(), start_date=january(1), catchup=True)
    [call] = world.calls()
    world.reply(call, [named(9), named(10), named(11)])
    assert [run.run_id for run in world.runs()] == ["day 9", "day 10"]
    assert world.calls() == []
    world.go_to(january(11))
    assert world.runs()[-1].run_id == "day 11"
    assert world.calls()[-1].job.last == named(11)


def test_a_timetable_that_throws_affects_only_its_dag_and_is_asked_again(world):
    world.add(timetable=CustomTimetable(type_name="Workdays"))
    world.add("other", timetable=DAILY)
    world.reply(world.calls()[0], error="ZeroDivisionError: division by zero")
    assert "Workdays" in world.warnings() and "ZeroDivisionError" in world.warnings()
    world.go_to(january(11))
    assert world.dates("other") == [january(11)]
    world.reply(world.calls()[0], [named(11)])
    assert (len(world.runs()), world.warnings()) == (1, "")


def test_the_answer_of_a_timetable_that_has_been_replaced_is_ignored(world):
    world.add(timetable=CustomTimetable())
    [call] = world.calls()
    world.add(timetable=DAILY)
    world.reply(call, [named(9)])
    assert world.runs() == []


def test_a_triggered_run_waits_for_its_interval_from_a_users_timetable(world):
    world.add(timetable=CustomTimetable())
    world.trigger(days_ago=10_000)
    world.restart_at(world.now)
    assert world.working() == []
    *_, call = (call for call in world.calls() if hasattr(call.job, "logical_date"))
    world.reply(call, named(5))
    assert world.working()[0].work.startup.ti_context.dag_run.data_interval_end == january(5)


def test_a_run_with_a_teardown_fails_if_the_timetable_gives_no_interval(world):
    world.add("sales", TaskSpec(task_id="last", is_teardown=True), timetable=CustomTimetable())
    world.trigger(days_ago=10_000)
    world.reply(world.calls()[-1], error="It broke.")
    assert [run.state for run in world.runs()] == ["failed"]


def test_a_timetables_warning_comes_back_after_its_file_was_broken(world):
    world.add(timetable=CustomTimetable())
    world.reply(world.calls()[-1], error="It broke.")
    world.scheduler.edit(lambda batch: registry.retire(batch, "sales"))
    world.scheduler.step()
    assert world.warnings() == ""
    world.add(timetable=CustomTimetable())
    world.reply(world.calls()[-1], error="It broke.")
    assert "It broke." in world.warnings()
