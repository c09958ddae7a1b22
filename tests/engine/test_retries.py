from datetime import timedelta

import pytest

from dexaflow.engine.tasks.retries import retry_delay
from dexaflow.model.sdk.writes import EndTask, RetryTask
from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import TaskState
from tests.support.engine_harness import EPOCH, dag, day, over, task

ON_FAILURE = frozenset({CallbackKind.RETRY, CallbackKind.FAILURE})


def test_a_retry_is_a_new_try_after_the_delay(harness):
    harness.start(dag(task("a", retries=1, retry_delay=timedelta(minutes=5))))
    harness.fail("a")
    harness.wait(minutes=4)
    assert harness.states() == {"a": "up_for_retry"}
    harness.wait(minutes=1)
    assert not harness.context("a").should_retry
    harness.fail("a")
    tries = [(each.try_number, each.state, each.is_current) for each in harness.tries("a")]
    assert tries == [(1, "failed", False), (2, "failed", True)]


def test_a_killed_task_is_retried_and_gets_the_callbacks_that_it_could_not_make(harness):
    harness.start(dag(task("a", retries=1, retry_delay=timedelta(0), callbacks=ON_FAILURE)))
    harness.end("a", failure="Killed by SIGKILL.")
    harness.end("a", failure="Killed by SIGKILL.")
    first, second = harness.tries("a")
    assert (second.state, second.state_reason) == ("failed", "Killed by SIGKILL.")
    calls = [(work.kind, work.startup.ti.id) for work in harness.callbacks()]
    assert calls == [("retry", first.id), ("failure", second.id)]
    assert [log.log_id for log in harness.logs] == [first.id, second.id]


def test_a_task_that_reports_its_failure_is_owed_no_callback(harness):
    harness.start(dag(task("a", callbacks=ON_FAILURE)))
    harness.fail("a")
    assert harness.callbacks() == []


def test_a_task_can_refuse_its_retries(harness):
    harness.start(dag(task("a", retries=3)))
    harness.end("a", EndTask(TaskState.FAILED, EPOCH, retry_reason="Bad credentials."))
    assert (harness.states(), harness.instance("a").state_reason) == (
        {"a": "failed"},
        "Bad credentials.",
    )


@pytest.mark.parametrize(("seconds", "year"), [(7, 2025), (float("inf"), 9999), (1e30, 9999)])
def test_a_retry_policy_sets_the_delay(harness, seconds, year):
    harness.start(dag(task("a", retries=1)))
    harness.end("a", RetryTask(EPOCH, retry_delay_seconds=seconds, retry_reason="Throttled."))
    waiting = harness.instance("a")
    assert (waiting.due_at.year, waiting.state_reason) == (year, "Throttled.")
    assert year == 9999 or waiting.due_at == EPOCH + timedelta(seconds=7)


def test_back_off_gives_the_delays_that_airflow_does(harness):
    spec = task("a", retry_delay=timedelta(seconds=30), retry_exponential_backoff=2.0)
    harness.start(dag(spec), logical_date=day(1))
    delays = [retry_delay(spec, harness.run(), n, 86_400).total_seconds() for n in (1, 2, 5, 5000)]
    assert delays == [56, 100, 516, 86400]


def test_back_off_stops_at_the_longest_delay(harness):
    spec = task("a", retry_exponential_backoff=3.0, max_retry_delay=timedelta(minutes=6))
    harness.start(dag(spec))
    assert retry_delay(spec, harness.run(), 4, 86_400) == timedelta(minutes=6)


def test_a_delay_that_reaches_before_the_calendar_is_no_delay(harness):
    harness.start(dag(task("a", retries=1, retry_delay=timedelta.min)))
    harness.fail("a")
    assert harness.running() == ["a"]


def test_a_retry_survives_a_restart(harness):
    harness.start(dag(task("a", retries=1)))
    harness.fail("a")
    harness.restart()
    assert harness.engine.next_deadline == EPOCH + timedelta(minutes=5)


def test_fail_fast_stops_all_but_teardowns_and_the_failed_tasks_own_instances(harness):
    spec = dag(
        task("m", expansion=over(2)),
        task("busy", callbacks=ON_FAILURE),
        task("later", "busy"),
        task("teardown", is_teardown=True),
        fail_fast=True,
    )
    harness.start(spec)
    busy = harness.execution("busy")
    harness.fail("m[0]")
    assert harness.states() == {
        "m[0]": "failed",
        "m[1]": "running",
        "busy": "failed",
        "later": "skipped",
        "teardown": "running",
    }
    assert list(harness.stopped) == [busy.execution_id]
    harness.exit(busy, failure="Ended by SIGTERM.")
    assert [work.kind for work in harness.callbacks()] == ["failure"]
