import pytest

from dexaflow.engine.timetables import runs_between
from dexaflow.model.backfill import (
    Backfill,
    BackfillItem,
    BackfillRequest,
    CancelBackfill,
    CreateBackfill,
    PauseBackfill,
    PreviewBackfill,
    Reprocess,
)
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.spec import ParamSpec, TaskSpec
from dexaflow.model.states import RunType, SchedulingState
from dexaflow.model.timetable import CronPartitionTimetable, NullTimetable
from tests.scheduler.automation.world import DAILY, WORK, january

PAUSED = SchedulingState.PAUSED


def backfill(world, first, last, kind=CreateBackfill, timetable=DAILY, **fields):
    request = BackfillRequest(
        dag_id="sales", from_date=january(first), to_date=january(last), **fields
    )
    runs = runs_between(timetable, request.from_date, request.to_date)
    return world.command(kind(request, tuple(runs)))


def days(starts):
    return [start.work.startup.ti_context.dag_run.logical_date.day for start in starts]


@pytest.mark.parametrize(("reverse", "order"), [(False, [1, 2, 3, 4, 5]), (True, [5, 4, 3, 2, 1])])
def test_runs_are_made_in_order_as_there_is_room(world, reverse, order):
    world.add(timetable=DAILY)
    backfill(world, 1, 5, max_active_runs=2, reverse=reverse, conf={"full": True})
    assert len(world.runs()) == 2
    world.restart_at(january(10, 13))
    assert days(world.finish_all()) == order
    first = world.runs()[0]
    assert (first.run_id, first.conf) == (
        f"backfill__{january(order[0]).isoformat()}",
        {"full": True},
    )
    assert world.records(Backfill)[0].completed_at == world.now


def test_it_neither_obeys_nor_uses_up_the_dags_own_limit(world):
    world.add(timetable=DAILY, max_active_runs=1)
    backfill(world, 1, 9, max_active_runs=3)
    world.go_to(january(11))
    assert days(world.working()) == [1, 2, 3, 11]


def test_with_drain_a_paused_dag_runs_only_the_backfill_and_ends_paused(world):
    world.add(timetable=DAILY, start_date=january(1), catchup=True, state=PAUSED)
    backfill(world, 4, 6, drain=True, max_active_runs=1)
    world.finish_all()
    assert [(run.run_type, run.state) for run in world.runs()] == [("backfill", "success")] * 3
    assert world.dag().is_paused


@pytest.mark.parametrize(
    ("reprocess", "expected"),
    [(Reprocess.NONE, [4]), (Reprocess.FAILED, [2, 4]), (Reprocess.COMPLETED, [1, 2, 4])],
)
def test_reprocessing_chooses_which_finished_runs_go_again(world, reprocess, expected):
    world.add(timetable=DAILY, start_date=january(1), end_date=january(3), catchup=True)
    world.finish(world.working()[0])
    world.finish(world.working()[0], fail=True)
    world.add(timetable=DAILY)
    preview = backfill(world, 1, 4, PreviewBackfill, reprocess=reprocess)
    assert [run.logical_date.day for run in preview] == expected
    assert world.records(Backfill) == []
    backfill(world, 1, 4, reprocess=reprocess)
    again = [run for run in world.runs() if run.run_type is RunType.BACKFILL]
    assert [(run.logical_date.day, run.state) for run in again] == [
        (d, "running") for d in expected
    ]
    assert world.records(BackfillItem)[2].skip_reason == "in flight"


def test_a_partition_that_is_run_again_gets_a_new_run(world):
    timetable = CronPartitionTimetable("0 0 * * *", key_format="%Y-%m-%d")
    world.add(timetable=timetable)
    for reprocess in (Reprocess.NONE, Reprocess.NONE, Reprocess.COMPLETED):
        backfill(world, 1, 1, timetable=timetable, reprocess=reprocess)
        world.finish_all()
    assert [run.partition_key for run in world.runs()] == ["2025-01-01"] * 2


def test_a_paused_backfill_starts_nothing_until_it_is_resumed(world):
    world.add(timetable=DAILY, state=PAUSED)
    created = backfill(world, 1, 3, max_active_runs=1)
    world.command(PauseBackfill(created.id))
    world.set_state(SchedulingState.ACTIVE)
    assert world.working() == []
    world.command(PauseBackfill(created.id, paused=False))
    assert days(world.finish_all()) == [1, 2, 3]


def test_cancelling_lets_what_has_started_finish(world):
    world.add(timetable=DAILY)
    created = backfill(world, 1, 5, max_active_runs=2)
    assert world.command(CancelBackfill(created.id)).completed_at == world.now
    world.restart_at(world.now)
    assert days(world.finish_all()) == [1, 2]
    with pytest.raises(ConflictError, match="finished already"):
        world.command(PauseBackfill(created.id))
    with pytest.raises(NotFoundError):
        world.command(CancelBackfill(created.id + 1))


@pytest.mark.parametrize("has_teardown", [False, True])
def test_cancelling_fails_the_runs_that_had_not_started(world, has_teardown):
    last = TaskSpec(task_id="last", upstream=("work",), is_teardown=has_teardown)
    world.add("sales", WORK, last, timetable=DAILY, state=PAUSED)
    world.command(CancelBackfill(backfill(world, 1, 5, max_active_runs=2).id))
    assert [run.state for run in world.runs()] == ["failed", "failed"]


def test_a_dag_has_one_backfill_at_a_time(world):
    world.add(timetable=DAILY)
    backfill(world, 1, 2)
    with pytest.raises(ConflictError, match="Backfill 1 of Dag 'sales'"):
        backfill(world, 3, 4)


def test_requests_that_make_no_sense_are_refused_and_change_nothing(world):
    past = TaskSpec(task_id="work", depends_on_past=True)
    count = {"count": ParamSpec(1, schema={"type": "integer"})}
    for tasks, dag, first, last, request, fault in [
        ((), {"timetable": NullTimetable()}, 1, 2, {}, "no dates to backfill"),
        ((), {"allowed_run_types": (RunType.SCHEDULED,)}, 1, 2, {}, "allowed_run_types"),
        ((), {}, 2, 1, {}, "is after the last"),
        ((), {}, 20, 21, {}, "in the future"),
        ((), {"params": count}, 1, 2, {"conf": {"count": "many"}}, "count"),
        ((past,), {}, 1, 2, {"reverse": True}, "in reverse"),
        ((past,), {}, 1, 2, {}, "depends_on_past"),
    ]:
        world.add("sales", *tasks, **{"timetable": DAILY} | dag)
        with pytest.raises(UserError, match=fault):
            backfill(world, first, last, **request)
    assert world.records(Backfill) == world.runs() == []
