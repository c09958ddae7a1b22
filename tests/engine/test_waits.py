from datetime import timedelta

import pytest

from dexaflow.model.commands import AnswerInput, MarkRun, RequestInput
from dexaflow.model.errors import ConflictError, UserError
from dexaflow.model.events import AgentLost
from dexaflow.model.protocol import TriggerFired, TriggerWork
from dexaflow.model.run import Person, TaskKey, Trigger
from dexaflow.model.sdk.writes import (
    AwaitInputTask,
    CreateHITLDetailPayload,
    DeferTask,
    RescheduleTask,
)
from dexaflow.model.spec import CallbackKind, StartTrigger
from dexaflow.model.states import RunState, TaskState
from tests.support.engine_harness import EPOCH, dag, task

MINUTE = timedelta(minutes=1)


def defer(harness, **fields):
    deferral = DeferTask("triggers.Clock", "woken", {"at": 1}, next_kwargs={"k": 2}, **fields)
    harness.end("a", deferral)


def test_a_rescheduled_sensor_gives_up_its_slot_and_keeps_its_try(harness_with):
    harness = harness_with(parallelism=1)
    harness.start(dag(task("a", priority_weight=2), task("b")))
    harness.end("a", RescheduleTask(EPOCH + MINUTE, EPOCH))
    harness.succeed("b")
    assert harness.states()["a"] == "up_for_reschedule"
    harness.wait(minutes=1)
    context = harness.context("a")
    assert (context.task_reschedule_count, context.first_task_reschedule_start_date) == (1, EPOCH)
    assert len(harness.tries("a")) == 1


def test_a_deferred_task_resumes_with_its_triggers_event(harness):
    harness.start(dag(task("a")))
    defer(harness)
    trigger = harness.trigger_of("a")
    assert (trigger.work.classpath, trigger.work.kwargs) == ("triggers.Clock", {"at": 1})
    harness.wait(minutes=3)
    harness.report(trigger, TriggerFired("rang"))
    harness.exit(trigger)
    context = harness.context("a")
    assert (context.next_method, context.next_kwargs) == ("woken", {"k": 2, "event": "rang"})
    assert harness.instance("a").start_date == context.start_date == EPOCH
    assert harness.store.all(Trigger) == []


def test_a_trigger_holds_no_slot(harness_with):
    harness = harness_with(slots=1)
    harness.start(dag(task("a", priority_weight=2), task("b")))
    defer(harness)
    assert (harness.running(), len(harness.executions(TriggerWork))) == (["b"], 1)


def test_the_late_end_of_one_trigger_is_not_taken_for_the_nexts(harness):
    harness.start(dag(task("a")))
    defer(harness)
    first = harness.trigger_of("a")
    harness.report(first, TriggerFired(1))
    defer(harness)
    harness.restart()
    harness.report(first, TriggerFired(2))
    harness.exit(first)
    assert harness.states() == {"a": "deferred"}


def test_a_deferral_times_out_in_the_task(harness):
    harness.start(dag(task("a")))
    defer(harness, trigger_timeout=MINUTE)
    trigger = harness.trigger_of("a")
    harness.wait(minutes=1)
    context = harness.context("a")
    assert (context.next_method, context.next_kwargs) == ("__fail__", {"error": "Trigger timeout"})
    assert list(harness.stopped) == [trigger.execution_id]


def test_a_trigger_that_raises_fails_in_the_task(harness):
    harness.start(dag(task("a")))
    defer(harness)
    harness.exit(harness.trigger_of("a"), failure="Traceback\nValueError")
    assert harness.context("a").next_kwargs["traceback"] == ["Traceback", "ValueError"]


def test_a_trigger_that_fails_its_task_uses_its_retries(harness):
    kinds = frozenset({CallbackKind.RETRY, CallbackKind.FAILURE})
    harness.start(dag(task("a", retries=1, retry_delay=MINUTE, callbacks=kinds)))
    for state in ("up_for_retry", "failed"):
        assert harness.context("a").next_method is None
        defer(harness)
        trigger = harness.trigger_of("a")
        harness.report(trigger, TriggerFired(None, TaskState.FAILED))
        harness.exit(trigger)
        assert harness.states() == {"a": state}
        harness.wait(minutes=1)
    assert [work.kind for work in harness.callbacks()] == ["retry", "failure"]


def test_a_trigger_outlives_a_restart_and_is_started_again_if_its_agent_is_lost(harness):
    harness.start(dag(task("a")))
    defer(harness)
    first = harness.trigger_of("a")
    harness.restart()
    assert harness.trigger_of("a") is first
    harness.send(AgentLost(harness.agent_id, "killed"))
    harness.new_agent()
    assert harness.trigger_of("a").work.kwargs == {"at": 1}
    assert len(harness.tries("a")) == 1


def test_a_task_can_start_and_end_in_its_trigger(harness):
    start = StartTrigger(classpath="triggers.Clock", next_method="woken", timeout=5 * MINUTE)
    success = frozenset({CallbackKind.SUCCESS})
    harness.start(dag(task("a", start_trigger=start, execution_timeout=MINUTE, callbacks=success)))
    assert harness.instance("a").due_at == EPOCH + MINUTE
    harness.report(harness.trigger_of("a"), TriggerFired(None, TaskState.SUCCESS))
    assert (harness.run().state, harness.started) == ("success", [])
    assert [work.kind for work in harness.callbacks()] == ["success"]


def ask(harness, *, waits=True, **fields):
    harness.start(dag(task("a")))
    request = CreateHITLDetailPayload(harness.instance("a").id, ["yes", "no"], "Ship?", **fields)
    harness.send(RequestInput(harness.execution("a").execution_id, request))
    if waits:
        harness.end("a", AwaitInputTask("answered", timeout=MINUTE))


def answer(harness, *options, **fields):
    person = Person("1", "admin")
    harness.send(
        AnswerInput(
            run=harness.run_key,
            task=TaskKey("a"),
            person=person,
            chosen_options=[*options],
            **fields,
        )
    )


def test_a_persons_answer_resumes_the_task_once(harness):
    ask(harness)
    harness.restart()
    answer(harness, "yes")
    event = harness.context("a").next_kwargs["event"]
    assert (event["chosen_options"], event["responded_by_user"]["name"]) == (["yes"], "admin")
    with pytest.raises(ConflictError, match="already"):
        answer(harness, "no")


def test_an_answer_that_comes_before_the_process_has_ended_is_kept(harness):
    ask(harness, waits=False)
    answer(harness, "no")
    harness.end("a", AwaitInputTask("answered"))
    assert harness.context("a").next_kwargs["event"]["chosen_options"] == ["no"]


@pytest.mark.parametrize(
    ("options", "fields", "words"),
    [
        (["maybe"], {}, "cannot be chosen"),
        (["yes", "no"], {}, "Only one"),
        (["yes"], {"params_input": {"other": 1}}, "must give"),
        (["yes"], {"params_input": {"count": "x"}}, "not of type 'integer'"),
        (["yes"], {"request_created_at": EPOCH - MINUTE}, "asked again"),
    ],
)
def test_an_answer_must_fit_the_request(harness, options, fields, words):
    ask(harness, params={"count": {"value": 1, "schema": {"type": "integer"}}})
    with pytest.raises(UserError, match=words):
        answer(harness, *options, **fields)


def test_without_an_answer_the_defaults_are_taken(harness):
    ask(harness, defaults=["no"], params={"count": {"value": 3}})
    harness.wait(minutes=1)
    event = harness.context("a").next_kwargs["event"]
    assert (event["chosen_options"], event["params_input"]) == (["no"], {"count": 3})
    assert event["timedout"]


def test_without_an_answer_or_defaults_the_task_is_told_of_the_time_out(harness):
    ask(harness)
    harness.wait(minutes=1)
    assert harness.context("a").next_kwargs["event"]["error_type"] == "timeout"


def defer_until(harness, moment):
    serialised = {
        "__classname__": "datetime.datetime",
        "__data__": {"timestamp": moment.timestamp()},
    }
    clock = "airflow.providers.standard.triggers.temporal.DateTimeTrigger"
    harness.end("a", DeferTask(clock, "woken", {"moment": serialised}))


def test_a_trigger_that_only_watches_the_clock_starts_shortly_before_its_time(harness):
    harness.start(dag(task("a")))
    defer_until(harness, EPOCH + 10 * MINUTE)
    harness.wait(minutes=5)
    harness.restart()
    harness.wait(minutes=4)
    assert (harness.states(), harness.executions(TriggerWork)) == ({"a": "deferred"}, [])
    harness.wait(seconds=50)
    harness.report(harness.trigger_of("a"), TriggerFired("rang"))
    assert harness.running() == ["a"]


def test_a_wait_for_the_clock_that_is_ended_leaves_no_timer(harness):
    harness.start(dag(task("a")))
    defer_until(harness, EPOCH + 10 * MINUTE)
    harness.send(MarkRun(harness.run_key, RunState.FAILED))
    assert harness.engine.next_deadline is None
