import pytest

from dexaflow.model.commands import DeleteTasks, MarkRun, SetTaskNote
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import TaskSelector
from dexaflow.model.sdk.writes import DeferTask
from dexaflow.model.spec import GroupSpec
from dexaflow.model.states import RunState, TriggerRule
from tests.support.engine_harness import dag, day, over, task

CHAIN = dag(task("a"), task("b", "a"), task("c", "b"))


def test_marking_a_failure_as_success_lets_the_run_go_on(harness):
    harness.start(CHAIN)
    harness.fail("a")
    assert harness.mark("success", "a") == ["a"]
    assert harness.states() == {"a": "success", "b": "running", "c": "none"}


def test_a_marked_task_is_stopped_and_its_own_result_is_ignored(harness):
    harness.start(dag(task("a", retries=3)))
    harness.mark("success", "a")
    assert list(harness.stopped) == [harness.execution("a").execution_id]
    harness.fail("a")
    assert (harness.states(), harness.run().state) == ({"a": "success"}, "success")


def test_marking_a_deferred_task_stops_its_trigger(harness):
    harness.start(CHAIN)
    harness.end("a", DeferTask("Trigger", "resume"))
    harness.mark("skipped", "a")
    assert list(harness.stopped) == [harness.trigger_of("a").execution_id]


def test_a_mark_reaches_relatives_but_no_teardown_downstream(harness):
    harness.start(dag(*CHAIN.tasks, task("teardown", "c", is_teardown=True)))
    assert harness.mark("success", "b", upstream=True, dry_run=True) == ["a", "b"]
    assert harness.mark("success", "b", downstream=True) == ["b", "c"]
    assert harness.running() == ["a", "teardown"]


def test_a_group_or_one_instance_can_be_marked(harness):
    members = task("a", group_id="g"), task("b", "a", group_id="g")
    harness.start(dag(*members, task("m", expansion=over(2)), groups=(GroupSpec(group_id="g"),)))
    assert harness.mark("failed", group_id="g") == ["a", "b"]
    assert harness.mark("failed", TaskSelector("m", 1)) == ["m[1]"]


def test_a_mark_can_span_later_runs(harness):
    harness.register(dag(task("a")))
    runs = [harness.trigger(logical_date=day(number)) for number in (1, 2, 3)]
    harness.mark("success", "a", run=runs[1], future=True)
    assert [harness.run(run).state for run in runs] == ["running", "success", "success"]


@pytest.mark.parametrize(
    ("state", "name", "error"),
    [
        ("success", "a", ConflictError),
        ("failed", "ghost", NotFoundError),
        ("queued", "a", UserError),
    ],
)
def test_a_wrong_mark_is_refused(harness, state, name, error):
    harness.start(CHAIN)
    harness.finish()
    with pytest.raises(error):
        harness.mark(state, name)


def test_a_run_that_is_marked_failed_stays_failed(harness):
    harness.start(dag(task("a"), task("b", "a", trigger_rule=TriggerRule.ALL_DONE)))
    harness.send(MarkRun(harness.run_key, RunState.FAILED))
    harness.end("a", failure="Ended by SIGTERM.")
    harness.restart()
    assert (harness.states(), harness.run().state) == ({"a": "failed", "b": "skipped"}, "failed")


def test_a_marked_run_still_tears_down(harness):
    rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
    harness.start(dag(task("a"), task("teardown", "a", is_teardown=True, trigger_rule=rule)))
    harness.send(MarkRun(harness.run_key, RunState.FAILED))
    assert harness.run().state == "running"
    harness.succeed("teardown")
    assert harness.run().state == "failed"


def test_a_note_goes_with_a_task_to_its_next_try(harness):
    harness.start(dag(task("a", retries=1)))
    harness.send(SetTaskNote(harness.run_key, (TaskSelector("a"),), "Flaky."))
    harness.fail("a")
    assert [each.note for each in harness.tries("a")] == ["Flaky.", "Flaky."]


def test_a_task_instance_can_be_deleted_once_its_run_has_ended(harness):
    harness.start(CHAIN)
    command = DeleteTasks(harness.run_key, (TaskSelector("b"),))
    with pytest.raises(ConflictError):
        harness.send(command)
    harness.finish()
    harness.send(command)
    assert harness.states() == {"a": "success", "c": "success"}
    harness.clear()
    harness.finish()
    assert harness.states() == {"a": "success", "b": "success", "c": "success"}
