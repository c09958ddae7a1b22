from collections import Counter

import pytest

from dexaflow.model.commands import DeletePool, SetPool, SetSchedulingState
from dexaflow.model.errors import UserError
from dexaflow.model.events import Reported
from dexaflow.model.run import Pool
from dexaflow.model.sdk.writes import DeferTask, SucceedTask
from dexaflow.model.states import SchedulingState
from tests.support.engine_harness import dag, over, task


def set_pool(harness, name, slots, **fields):
    harness.send(SetPool(Pool(name=name, slots=slots, **fields)))


def wide(width, dag_id="dag", **fields):
    return dag(task("m", expansion=over(width), **fields), dag_id=dag_id)


def test_a_run_has_at_most_max_active_tasks_and_a_change_counts_at_once(harness):
    harness.start(dag(task("m", expansion=over(9)), max_active_tasks=2))
    assert harness.running() == ["m[0]", "m[1]"]
    harness.register(dag(task("m", expansion=over(9)), max_active_tasks=5))
    assert len(harness.running()) == 5


@pytest.mark.parametrize("limit", ["parallelism", "slots"])
def test_a_process_keeps_its_slot_until_it_has_exited(harness_with, limit):
    harness = harness_with(**{limit: 1})
    harness.start(wide(2))
    first = harness.execution("m[0]")
    harness.send(Reported(first.execution_id, SucceedTask(harness.now)))
    assert harness.states() == {"m[0]": "success", "m[1]": "scheduled"}
    harness.exit(first)
    assert harness.running() == ["m[1]"]


def test_a_pool_slot_is_free_as_soon_as_success_is_reported(harness):
    set_pool(harness, "one", 1)
    harness.start(wide(2, pool="one"))
    harness.send(Reported(harness.execution("m[0]").execution_id, SucceedTask(harness.now)))
    assert harness.states()["m[1]"] == "running"


def test_task_limits_hold_across_runs_or_within_one(harness):
    harness.register(wide(5, max_active_tis_per_dag=3, max_active_tis_per_dagrun=2))
    first, second = harness.trigger(), harness.trigger()
    assert (len(harness.running(first)), len(harness.running(second))) == (2, 1)


def test_a_deferred_task_counts_for_its_task_limit_but_not_for_its_run(harness):
    spec = dag(
        task("m", expansion=over(2), max_active_tis_per_dag=1),
        task("b", priority_weight=0),
        max_active_tasks=1,
    )
    harness.start(spec)
    harness.end("m[0]", DeferTask("Trigger", "resume"))
    assert harness.running() == ["b"]


@pytest.mark.parametrize(("counts", "running"), [(False, ["m[1]"]), (True, [])])
def test_a_pool_can_count_deferred_tasks(harness, counts, running):
    set_pool(harness, "one", 1, include_deferred=counts)
    harness.start(wide(2, pool="one"))
    harness.end("m[0]", DeferTask("Trigger", "resume"))
    assert harness.running() == running


def test_a_task_that_needs_many_slots_does_not_hold_up_one_that_needs_few(harness):
    set_pool(harness, "three", 3)
    big = task("big", pool="three", pool_slots=2, priority_weight=9, expansion=over(2))
    harness.start(dag(big, task("small", pool="three", expansion=over(2))))
    assert harness.running() == ["big[0]", "small[0]"]
    harness.succeed("small[0]")
    assert harness.running() == ["big[0]", "small[1]"]


def test_a_missing_pool_says_so_and_its_tasks_start_once_it_exists(harness):
    harness.start(dag(task("a", pool="nowhere")))
    assert "'nowhere' does not exist" in harness.instance("a").state_reason
    assert harness.logs[0].log_id == harness.instance("a").id
    set_pool(harness, "nowhere", -1)
    assert harness.running() == ["a"]


@pytest.mark.parametrize(
    "command",
    [
        DeletePool("default_pool"),
        DeletePool("nowhere"),
        SetPool(Pool(name="p", slots=-2)),
        SetPool(Pool(name=" ", slots=1)),
    ],
)
def test_a_wrong_change_to_a_pool_is_refused(harness, command):
    with pytest.raises(UserError):
        harness.send(command)


@pytest.mark.parametrize(
    ("rule", "weights"),
    [("downstream", [8, -1, 4, 2]), ("upstream", [7, 4, 9, 8]), ("absolute", [7, -3, 2, 2])],
)
def test_priority_adds_up_each_relative_once(harness, rule, weights):
    def weighted(task_id, weight, *upstream):
        return task(task_id, *upstream, priority_weight=weight, weight_rule=rule)

    tasks = (
        weighted("a", 7),
        weighted("b", -3, "a"),
        weighted("c", 2, "a"),
        weighted("d", 2, "b", "c"),
    )
    harness.start(dag(*tasks))
    assert [harness.instance(name).priority_weight for name in "abcd"] == weights


def test_slots_go_by_priority(harness_with):
    harness = harness_with(parallelism=1)
    harness.start(dag(*(task(f"t{weight}", priority_weight=weight) for weight in (2, 9, 5))))
    harness.finish()
    assert harness.started == ["t9", "t5", "t2"]


def test_runs_of_equal_priority_take_turns(harness_with):
    harness = harness_with(parallelism=1)
    harness.start(wide(50))
    small = harness.start(dag(task("x"), task("y"), dag_id="small"))
    for _ in range(5):
        harness.succeed_in(*harness.executions())
    assert harness.run(small).state == "success"


def test_a_full_pool_does_not_starve_another(harness):
    set_pool(harness, "A", 4)
    set_pool(harness, "B", 4)
    harness.start(wide(500, "busy", pool="A", priority_weight=10))
    harness.start(wide(10, "other", pool="B"))
    assert Counter(start.work.startup.ti.dag_id for start in harness.executions()) == {
        "busy": 4,
        "other": 4,
    }


def test_raising_max_active_runs_starts_runs_of_the_older_version(harness):
    harness.register(dag(task("a"), max_active_runs=2))
    runs = [harness.trigger() for _ in range(6)]
    assert [harness.run(run).state for run in runs] == ["running"] * 2 + ["queued"] * 4
    harness.register(dag(task("a"), max_active_runs=5))
    assert [harness.run(run).state for run in runs] == ["running"] * 5 + ["queued"]


def test_a_paused_dag_starts_nothing_until_it_is_unpaused(harness):
    first = harness.start(dag(task("a"), task("b", "a"), task("c"), max_active_tasks=1))
    harness.send(SetSchedulingState("dag", SchedulingState.PAUSED))
    second = harness.trigger()
    harness.succeed("a", first)
    assert harness.states(first) == {"a": "success", "b": "none", "c": "scheduled"}
    assert harness.run(second).state == "queued"
    harness.send(SetSchedulingState("dag", SchedulingState.ACTIVE))
    harness.finish()
    assert harness.run(first).state == harness.run(second).state == "success"
