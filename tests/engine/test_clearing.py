import pytest

from dexaflow.model.commands import ClearRun, ClearTasks
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.events import Reported
from dexaflow.model.history import AdoptRun, PastInstance, PastRun
from dexaflow.model.run import RunKey
from dexaflow.model.sdk.writes import SucceedTask
from dexaflow.model.spec import GroupSpec
from dexaflow.model.states import RunState, RunType, TaskState, TriggerRule
from tests.support.engine_harness import dag, day, over, task

CHAIN = dag(task("a"), task("b", "a", retries=2), task("c", "b"))


@pytest.fixture
def done(harness):
    harness.start(CHAIN)
    harness.finish()
    return harness


@pytest.mark.parametrize(
    ("fields", "cleared"),
    [
        ({}, ["b"]),
        ({"upstream": True}, ["a", "b"]),
        ({"downstream": True}, ["b", "c"]),
        ({"downstream": True, "only_failed": True}, []),
    ],
)
def test_a_clear_reaches_as_far_as_it_is_told(done, fields, cleared):
    assert done.clear("b", **fields) == cleared
    done.finish()
    assert done.started[3:] == cleared


def test_a_cleared_task_has_a_new_try_with_all_of_its_retries(done):
    done.clear("b", note="Again.")
    old, new = done.tries("b")
    assert (old.state, old.is_current, old.note) == ("success", False, None)
    assert (new.try_number, new.max_tries, new.note) == (2, 3, "Again.")
    assert (done.run().state, done.run().clear_number, done.run().end_date) == ("running", 1, None)


def test_a_dry_run_changes_nothing(done):
    assert done.clear("a", downstream=True, dry_run=True) == ["a", "b", "c"]
    assert (len(done.tries("a")), done.run().state) == (1, "success")


def test_the_run_can_be_left_as_it_ended(done):
    done.clear("b", reset_runs=False)
    assert (done.states()["b"], done.run().state) == ("none", "success")


def test_only_failed_takes_what_failed_upstream_too(harness):
    harness.start(dag(task("a"), task("b", "a"), task("c", "b")))
    harness.succeed("a")
    harness.fail("b")
    harness.send(ClearRun(harness.run_key, only_failed=True))
    harness.finish()
    assert harness.started == ["a", "b", "b", "c"]


def test_a_running_task_is_stopped_before_its_next_try_starts(harness):
    harness.start(CHAIN)
    old = harness.execution("a")
    with pytest.raises(ConflictError, match="is running"):
        harness.clear("a", prevent_running=True)
    harness.clear("a")
    harness.send(Reported(old.execution_id, SucceedTask(harness.now)))
    assert (harness.states()["a"], list(harness.stopped)) == ("restarting", [old.execution_id])
    harness.restart()
    harness.exit(old)
    assert [each.state for each in harness.tries("a")] == ["failed", "running"]


def test_a_task_that_waits_for_a_retry_starts_at_once(harness):
    harness.start(dag(task("a", retries=1)))
    harness.fail("a")
    harness.clear("a")
    instance = harness.instance("a")
    assert (instance.state, instance.try_number, instance.max_tries) == ("running", 2, 2)


def paired():
    rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
    teardown = task("teardown", "b", "setup", is_teardown=True, trigger_rule=rule)
    return dag(task("setup", is_setup=True), task("a", "setup"), task("b", "a"), teardown)


def test_a_task_is_cleared_with_its_setup_and_teardown_which_run_in_order(harness):
    harness.start(paired())
    harness.finish()
    harness.clear("b")
    for name in ("setup", "b", "teardown"):
        assert harness.running() == [name]
        harness.succeed(name)


def test_a_cleared_task_fails_with_its_setup(harness):
    harness.start(paired())
    harness.finish()
    harness.clear("b")
    harness.fail("setup")
    assert (harness.states()["a"], harness.states()["b"]) == ("success", "upstream_failed")


def test_tasks_can_be_named_by_group_or_by_try(harness):
    spec = dag(
        task("a", group_id="g"), task("m", expansion=over(2)), groups=(GroupSpec(group_id="g"),)
    )
    harness.start(spec)
    harness.finish()
    ids = frozenset({harness.instance("m[1]").id})
    assert harness.clear(group_id="g", dry_run=True) == ["a"]
    assert harness.clear(try_ids=ids, whole_expansion_ids=ids, dry_run=True) == ["m[0]", "m[1]"]
    assert harness.clear(try_ids=ids) == ["m[1]"]
    with pytest.raises(NotFoundError):
        harness.clear(try_ids=ids)
    with pytest.raises(NotFoundError, match="no task group"):
        harness.clear(group_id="other")


@pytest.mark.parametrize(
    ("fields", "runs"),
    [
        ({"run_id": "2", "past": True}, ["1", "2"]),
        ({"run_id": "2", "future": True}, ["2", "3"]),
        ({"earliest": day(3)}, ["3"]),
        ({}, ["undated", "1", "2", "3"]),
    ],
)
def test_a_clear_can_span_runs(harness, fields, runs):
    harness.start(dag(task("a", is_empty=True)), run_id="undated")
    for number in (1, 2, 3):
        harness.trigger(run_id=str(number), logical_date=day(number))
    assert [each.run_id for each in harness.send(ClearTasks(dag_id="dag", **fields))] == runs


def test_a_run_without_a_date_has_no_past(done):
    with pytest.raises(UserError, match="no logical date"):
        done.clear("a", past=True)


@pytest.mark.parametrize(("latest", "codebase"), [(None, "old"), (True, "new")])
def test_a_deployed_run_takes_the_latest_version_only_if_told(harness, latest, codebase):
    harness.start(dag(task("a")), bundle="old")
    harness.fail("a")
    harness.register(dag(task("a", retries=4)), bundle="new")
    harness.clear("a", run_on_latest_version=latest)
    assert harness.execution("a").codebase == codebase
    assert harness.context("a").max_tries == (5 if latest else 1)


def test_a_cleared_run_of_undeployed_code_takes_the_files_new_shape(harness):
    harness.start(dag(task("kept"), task("gone"), task("m", expansion=over(2)), task("plain")))
    harness.finish()
    harness.register(
        dag(task("kept"), task("new", "kept"), task("m"), task("plain", expansion=over(2)))
    )
    harness.clear()
    harness.finish()
    ran = {name for name, state in harness.states().items() if state == "success"}
    assert ran == {"kept", "new", "m", "plain[0]", "plain[1]"}
    assert {harness.states()[name] for name in ("gone", "m[0]", "m[1]")} == {"removed"}


def test_a_task_that_comes_back_runs_again(harness):
    harness.start(dag(task("a"), task("b")))
    for spec in (dag(task("a")), dag(task("a"), task("b"))):
        harness.finish()
        harness.register(spec)
        harness.clear("a")
    assert harness.running() == ["a", "b"]


def test_only_new_runs_just_the_tasks_that_were_added(done):
    done.register(dag(*CHAIN.tasks, task("d", "c")))
    done.send(ClearRun(done.run_key, only_new=True))
    done.finish()
    assert (done.started[3:], done.run().state) == (["d"], "success")


def test_an_imported_run_that_never_reached_a_task_which_is_gone_can_be_cleared(harness):
    harness.register(dag(task("a")))
    past = PastRun(
        dag_id="dag",
        dag_run_id="old",
        state=RunState.FAILED,
        run_type=RunType.MANUAL,
        run_after=day(1),
        instances=[PastInstance(task_id="a", state=TaskState.FAILED), PastInstance(task_id="gone")],
    )
    harness.send(AdoptRun(past))
    harness.register(dag(task("a"), task("b", "a")))
    harness.run_key = RunKey("dag", "old")
    harness.clear()
    assert harness.states() == {"a": "running", "b": "none", "gone": "removed"}
