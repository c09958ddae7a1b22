import pytest

from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import TriggerRule
from tests.support.engine_harness import dag, day, over, task

# What becomes of a task after two upstream tasks have ended in these ways, in this order.
ENDINGS = ["ss", "sf", "sk", "ff", "fk", "kk"]
RUNS, SKIP, FAIL = "running", "skipped", "upstream_failed"
EXPECTED = {
    "all_success": [RUNS, FAIL, SKIP, FAIL, FAIL, SKIP],
    "all_failed": [SKIP, SKIP, SKIP, RUNS, SKIP, SKIP],
    "all_done": [RUNS] * 6,
    "all_done_min_one_success": [RUNS, RUNS, SKIP, FAIL, SKIP, SKIP],
    "all_done_setup_success": [RUNS] * 6,
    "all_skipped": [SKIP, SKIP, SKIP, SKIP, SKIP, RUNS],
    "one_success": [RUNS, RUNS, RUNS, FAIL, FAIL, SKIP],
    "one_failed": [SKIP, RUNS, SKIP, RUNS, RUNS, SKIP],
    "one_done": [RUNS, RUNS, RUNS, RUNS, RUNS, SKIP],
    "none_failed": [RUNS, FAIL, RUNS, FAIL, FAIL, RUNS],
    "none_failed_min_one_success": [RUNS, FAIL, RUNS, FAIL, FAIL, SKIP],
    "none_skipped": [RUNS, RUNS, SKIP, RUNS, SKIP, SKIP],
    "always": [RUNS] * 6,
}


@pytest.mark.parametrize("rule", TriggerRule)
def test_each_rule_judges_its_upstream(harness, rule):
    harness.register(dag(task("a"), task("b"), task("c", "a", "b", trigger_rule=rule)))
    end = {"s": harness.succeed, "f": harness.fail, "k": harness.skip}
    found = []
    for first, second in ENDINGS:
        harness.trigger()
        end[first]("a")
        end[second]("b")
        found.append(harness.states()["c"])
    assert found == EXPECTED[rule]


def test_one_success_does_not_wait_for_the_rest(harness):
    joined = task("c", "a", "b", trigger_rule=TriggerRule.ONE_SUCCESS)
    harness.start(dag(task("a"), task("b"), joined))
    harness.succeed("a")
    assert harness.running() == ["b", "c"]


def test_a_failure_spreads_and_fails_the_run(harness):
    harness.start(dag(task("a"), task("b", "a"), task("c", "b")))
    harness.fail("a")
    assert harness.states() == {"a": "failed", "b": "upstream_failed", "c": "upstream_failed"}
    assert harness.run().state == "failed"


def test_only_leaves_decide_how_the_run_ends(harness):
    harness.start(dag(task("a"), task("b", "a", trigger_rule=TriggerRule.ALL_DONE)))
    harness.fail("a")
    harness.succeed("b")
    assert harness.run().state == "success"


def test_empty_tasks_and_empty_dags_need_no_process(harness):
    harness.start(dag(task("a", is_empty=True), task("b", "a", is_empty=True)))
    assert (harness.run().state, harness.instance("b").try_number) == ("success", 1)
    harness.start(dag(dag_id="nothing"))
    assert (harness.run().state, harness.started) == ("success", [])


def test_a_task_outside_its_dates_is_left_out_and_what_follows_it_is_a_deadlock(harness):
    spec = dag(
        task("late", start_date=day(5)),
        task("old", end_date=day(1)),
        task("after", "late"),
        callbacks=frozenset({CallbackKind.FAILURE}),
    )
    harness.start(spec, logical_date=day(2))
    assert (harness.states(), harness.run().state) == ({"after": "none"}, "failed")
    assert [work.reason for work in harness.callbacks()] == ["all_tasks_deadlocked"]


def branching(*more):
    return dag(
        task("pick", can_skip_downstream=True), task("left", "pick"), task("right", "pick"), *more
    )


def test_a_branch_skips_what_it_did_not_choose(harness):
    rule = TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS
    harness.start(branching(task("join", "left", "right", trigger_rule=rule)))
    harness.branch("pick", follow=["left"], skip=["right"])
    harness.finish()
    assert harness.started == ["pick", "left", "join"]
    assert harness.states()["right"] == "skipped"


def test_a_cleared_task_keeps_to_the_branch_that_was_chosen(harness):
    harness.start(branching())
    harness.branch("pick", follow=["left"], skip=["right"])
    harness.finish()
    harness.clear("right")
    assert (harness.states()["right"], harness.run().state) == ("skipped", "success")


def test_a_branch_skips_every_instance_of_a_map_over_literals(harness):
    harness.start(
        dag(task("latest", can_skip_downstream=True), task("m", "latest", expansion=over(3)))
    )
    harness.branch("latest", follow=[], skip=["m"])
    assert [harness.states()[f"m[{i}]"] for i in range(3)] == ["skipped"] * 3


def with_teardown(**teardown):
    rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
    return dag(
        task("setup", is_setup=True),
        task("a", "setup"),
        task("b", "a"),
        task("teardown", "b", "setup", is_teardown=True, trigger_rule=rule, **teardown),
    )


def test_a_teardown_runs_after_a_failure_and_does_not_hide_it(harness):
    harness.start(with_teardown())
    harness.succeed("setup")
    harness.fail("a")
    harness.succeed("teardown")
    assert harness.run().state == "failed"


@pytest.mark.parametrize(("counts", "state"), [(False, "success"), (True, "failed")])
def test_a_failed_teardown_fails_the_run_only_if_it_asks_to(harness, counts, state):
    harness.start(with_teardown(on_failure_fail_dagrun=counts))
    for name in ("setup", "a", "b"):
        harness.succeed(name)
    harness.fail("teardown")
    assert harness.run().state == state


def test_a_teardown_does_not_run_without_its_setup(harness):
    harness.start(with_teardown())
    harness.fail("setup")
    assert harness.states()["teardown"] == "upstream_failed"


def test_a_teardown_waits_for_all_of_its_scope(harness):
    rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
    spec = dag(
        task("setup", is_setup=True),
        task("quick", "setup"),
        task("slow", "setup"),
        task("join", "quick", "slow"),
        task("teardown", "join", "setup", is_teardown=True, trigger_rule=rule),
    )
    harness.start(spec)
    harness.succeed("setup")
    harness.fail("quick")
    assert (harness.states()["join"], harness.running()) == ("upstream_failed", ["slow"])
    harness.succeed("slow")
    assert harness.running() == ["teardown"]
