from datetime import timedelta

from dexaflow.model.commands import DeleteRun
from dexaflow.model.states import RunType
from tests.support.engine_harness import dag, day, task


def days(harness, spec, *numbers):
    harness.register(spec)
    return [harness.trigger(logical_date=day(number)) for number in numbers]


def test_a_task_waits_for_itself_in_the_run_before(harness):
    monday, tuesday = days(harness, dag(task("a", depends_on_past=True), task("b")), 1, 2)
    assert harness.running(tuesday) == ["b"]
    harness.succeed("a", monday)
    assert harness.running(tuesday) == ["a", "b"]


def test_a_failure_in_a_finished_run_holds_the_next_until_it_is_marked(harness):
    (monday,) = days(harness, dag(task("a", depends_on_past=True)), 1)
    harness.fail("a")
    tuesday = harness.trigger(logical_date=day(2))
    harness.restart()
    assert (harness.states(tuesday), harness.run(tuesday).state) == ({"a": "none"}, "running")
    harness.mark("success", "a", run=monday)
    assert harness.running(tuesday) == ["a"]


def test_wait_for_downstream_also_waits_for_what_followed(harness):
    spec = dag(task("a", depends_on_past=True, wait_for_downstream=True), task("b", "a"))
    monday, tuesday = days(harness, spec, 1, 2)
    harness.succeed("a", monday)
    assert harness.running(tuesday) == []
    harness.skip("b", monday)
    assert harness.running(tuesday) == ["a"]


def test_a_run_that_waits_for_the_past_gives_way_to_it(harness):
    spec = dag(task("a", depends_on_past=True), max_active_runs=1)
    monday, tuesday = days(harness, spec, 1, 2)
    harness.fail("a", monday)
    harness.clear("a", run=monday)
    assert (harness.run(monday).state, harness.run(tuesday).state) == ("running", "queued")
    harness.finish()
    assert harness.run(monday).state == harness.run(tuesday).state == "success"


def test_runs_that_were_triggered_in_reverse_order_still_finish(harness):
    harness.register(dag(task("a", depends_on_past=True), max_active_runs=1))
    soon = harness.now + timedelta(minutes=1)
    runs = [harness.trigger(run_id=str(n), logical_date=day(n), run_after=soon) for n in (3, 2, 1)]
    harness.wait(minutes=1)
    harness.finish()
    assert [harness.run(run).state for run in runs] == ["success"] * 3


def test_a_run_that_comes_between_or_goes_changes_which_is_the_past(harness):
    monday, friday = days(harness, dag(task("a", depends_on_past=True)), 1, 5)
    harness.fail("a", monday)
    wednesday = harness.trigger(logical_date=day(3))
    harness.mark("success", "a", run=wednesday)
    assert harness.running(friday) == ["a"]
    harness.fail("a", friday)
    saturday = harness.trigger(logical_date=day(6))
    harness.send(DeleteRun(friday))
    assert harness.running(saturday) == ["a"]


def test_with_catchup_manual_runs_are_not_the_past(harness):
    days(harness, dag(task("a", depends_on_past=True), catchup=True), 1)
    harness.fail("a")
    harness.trigger(logical_date=day(2), run_type=RunType.SCHEDULED)
    assert harness.running() == ["a"]


def test_a_new_task_has_no_past_to_wait_for_only_if_it_says_so(harness):
    days(harness, dag(task("a")), 1)
    harness.finish()
    eager = task("eager", depends_on_past=True, ignore_first_depends_on_past=True)
    days(harness, dag(eager, task("strict", depends_on_past=True)), 2)
    assert harness.states() == {"eager": "running", "strict": "none"}
