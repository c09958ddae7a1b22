from datetime import timedelta

from dexaflow.model.events import AgentLeft, AgentLost, AgentServes, Reported
from dexaflow.model.protocol import Exited
from dexaflow.model.sdk.writes import SucceedTask
from dexaflow.model.spec import CallbackKind
from tests.support.engine_harness import PROJECT, dag, task


def test_work_waits_for_an_agent_that_serves_its_codebase(harness):
    harness.send(AgentServes(harness.agent_id, frozenset({"other"})))
    harness.start(dag(task("a")))
    assert harness.states() == {"a": "scheduled"}
    harness.send(AgentServes(harness.agent_id, frozenset({PROJECT})))
    assert harness.running() == ["a"]


def test_an_agent_that_is_cut_off_keeps_its_work_and_gets_no_more(harness):
    harness.start(dag(task("a"), task("b", "a")))
    harness.send(AgentLeft(harness.agent_id))
    harness.succeed("a")
    assert harness.states() == {"a": "success", "b": "scheduled"}
    harness.join()
    assert harness.running() == ["b"]


def test_a_restart_starts_nothing_twice(harness):
    harness.start(dag(task("a"), task("b", "a")))
    harness.restart()
    harness.finish()
    assert harness.started == ["a", "b"]


def test_a_lost_agent_costs_a_try(harness):
    harness.start(dag(task("a", retries=1, retry_delay=timedelta(0))))
    harness.send(AgentLost(harness.agent_id, "It was killed."))
    harness.new_agent()
    first, second = harness.tries("a")
    assert "lost: It was killed." in first.state_reason
    assert (second.try_number, second.state) == (2, "running")


def test_success_that_was_reported_outlives_the_loss_of_its_agent(harness):
    harness.start(dag(task("a")))
    harness.send(Reported(harness.execution("a").execution_id, SucceedTask(harness.now)))
    harness.restart()
    assert harness.stopped == {}
    harness.send(AgentLost(harness.agent_id, "It was killed."))
    assert harness.states() == {"a": "success"}


def test_a_dispatch_that_never_arrived_is_repeated_twice_for_free(harness):
    harness.reports_starts = False
    harness.start(dag(task("a")))
    for state in ("queued", "queued", "failed"):
        harness.work.clear()
        harness.restart()
        assert harness.states() == {"a": state}
    (only,) = harness.tries("a")
    assert "never arrived" in only.state_reason


def test_a_callback_that_never_arrived_is_sent_again(harness):
    harness.start(dag(callbacks=frozenset({CallbackKind.SUCCESS})))
    harness.work.clear()
    harness.join()
    assert [work.kind for work in harness.callbacks()] == ["success"]


def test_a_stop_that_may_have_been_lost_is_repeated(harness):
    harness.start(dag(task("a")))
    harness.mark("failed", "a")
    harness.stopped.clear()
    harness.restart()
    assert list(harness.stopped) == [harness.execution("a").execution_id]


def test_an_agent_that_was_given_up_is_told_to_stop_and_is_not_believed(harness):
    harness.start(dag(task("a")))
    execution_id = harness.execution("a").execution_id
    harness.send(AgentLost(harness.agent_id, "Its lease ran out."))
    harness.join()
    assert list(harness.stopped) == [execution_id]
    harness.send(Reported(execution_id, Exited(harness.now, SucceedTask(harness.now))))
    assert harness.states() == {"a": "failed"}
