from datetime import datetime, timedelta

import pytest

from dexaflow.model.commands import DeleteDag, DeleteRun, RetireDag, SetRunNote, TriggerRun
from dexaflow.model.dag import DagTag, Version
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.protocol import CallbackWork
from dexaflow.model.run import Callback, Deadline, TaskInstance
from dexaflow.model.spec import CallbackKind, DeadlineAlert, DeadlineReference, ParamSpec
from dexaflow.model.states import RunType, TriggeredBy
from dexaflow.model.timetable import CronDataIntervalTimetable
from tests.support.engine_harness import EPOCH, dag, day, task

HOUR = timedelta(hours=1)
ON_END = frozenset({CallbackKind.SUCCESS, CallbackKind.FAILURE})


def test_only_a_changed_dag_gets_a_new_version(harness):
    for tags in (("a", "b"), ("a", "b"), ("b", "c")):
        harness.register(dag(task("a"), tags=tags))
    assert [version.number for version in harness.store.all(Version)] == [1, 2]
    assert [tag.name for tag in harness.store.all(DagTag)] == ["b", "c"]


def test_a_dag_with_a_schedule_starts_paused(harness):
    daily = CronDataIntervalTimetable("0 0 * * *")
    assert harness.register(dag(timetable=daily), state=None).is_paused
    assert not harness.register(dag(dag_id="manual"), state=None).is_paused


@pytest.mark.parametrize("tasks", [(task("a", "b"), task("b", "a")), (task("a", "ghost"),)])
def test_a_graph_that_cannot_run_is_refused(harness, tasks):
    with pytest.raises(UserError, match=r"cycle|ghost"):
        harness.register(dag(*tasks))
    assert harness.engine.dag("dag") is None


def test_triggers_that_arrive_together_get_ids_of_their_own(harness):
    harness.register(dag(task("a")))
    command = TriggerRun(dag_id="dag", triggered_by=TriggeredBy.CLI)
    first, second = harness.tell(command), harness.tell(command)
    assert first.run_id == "manual__2025-06-01T00:00:00+00:00" != second.run_id


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"run_id": "taken"}, ConflictError, "already has a run 'taken'"),
        ({"logical_date": day(1)}, ConflictError, "logical date"),
        ({"run_id": "a b"}, UserError, "allowed_run_id_pattern"),
        ({"run_id": "a\n"}, UserError, "allowed_run_id_pattern"),
        ({"run_id": "a..b"}, UserError, "must not contain"),
        ({"run_id": "x" * 251}, UserError, "250 characters"),
        ({"run_id": "scheduled__x"}, UserError, "kept for scheduled runs"),
        ({"logical_date": datetime(2025, 1, 2)}, UserError, "time zone"),
        ({"partition_key": "eu"}, UserError, "not partitioned"),
        ({"run_type": RunType.OPERATOR_TRIGGERED}, UserError, "allowed_run_types"),
        ({"conf": {"rows": 0}}, UserError, "Param 'rows' cannot be 0: 0 is less than the minimum"),
        ({"conf": {}}, UserError, "Param 'rows' of Dag 'dag' has no default"),
        ({"dag_id": "other"}, NotFoundError, "no Dag 'other'"),
    ],
)
def test_a_wrong_trigger_is_refused(harness, fields, error, words):
    rows = ParamSpec(has_value=False, schema={"type": "integer", "minimum": 1})
    spec = dag(task("a"), params={"rows": rows}, allowed_run_types=(RunType.MANUAL,))
    harness.start(spec, run_id="taken", logical_date=day(1), conf={"rows": 1})
    harness.finish()
    with pytest.raises(error, match=words):
        harness.trigger(**{"conf": {"rows": 1}} | fields)


@pytest.mark.parametrize("schema", [{"type": "whole"}, {"$ref": "urn:elsewhere"}, {"$ref": "#"}])
def test_a_broken_schema_is_the_users_error(harness, schema):
    with pytest.raises(UserError, match="schema of param 'p'"):
        harness.start(dag(params={"p": ParamSpec(1, schema=schema)}))


def test_a_run_waits_for_its_run_after_and_its_tasks_for_its_logical_date(harness):
    harness.start(dag(task("a")), run_after=EPOCH + HOUR, logical_date=EPOCH + 2 * HOUR)
    assert harness.run().state == "queued"
    harness.wait(hours=1)
    assert (harness.run().state, harness.running()) == ("running", [])
    harness.wait(hours=1)
    assert harness.running() == ["a"]


def test_a_clock_that_goes_back_loses_no_run(harness):
    first = harness.start(dag(task("a"), task("b", "a"), max_active_runs=1), logical_date=EPOCH)
    second = harness.trigger()
    harness.now -= HOUR
    harness.succeed("a", first)
    harness.wait(hours=1)
    harness.now -= HOUR
    harness.finish()
    assert harness.run(first).state == harness.run(second).state == "success"


def test_a_run_that_takes_too_long_fails_and_stops_its_tasks(harness):
    harness.start(dag(task("a"), task("b", "a"), dagrun_timeout=HOUR, callbacks=ON_END))
    harness.restart()
    harness.wait(hours=1)
    assert (harness.run().state, harness.states()) == ("failed", {"a": "skipped", "b": "skipped"})
    assert list(harness.stopped) == [harness.execution("a").execution_id]
    (work,) = harness.callbacks()
    assert (work.reason, work.startup.ti.task_id) == ("timed_out", "a")


def test_a_dags_callback_is_told_of_the_task_that_failed_and_is_made_once(harness):
    harness.start(dag(task("a"), task("b"), callbacks=ON_END))
    harness.fail("a")
    harness.succeed("b")
    harness.restart()
    (work,) = harness.callbacks()
    assert (work.kind, work.run.state, work.startup.ti.task_id) == ("failure", "failed", "a")
    assert not harness.engine.is_idle
    harness.exit(*harness.executions(CallbackWork), failure="It raised.")
    (callback,) = harness.store.all(Callback)
    assert (callback.state, harness.logs[0].log_id) == ("failed", callback.id)
    assert harness.engine.is_idle


def with_deadline(reference=DeadlineReference.QUEUED_AT, **fields):
    alert = DeadlineAlert(reference=reference, interval=HOUR, **fields)
    return dag(task("a"), deadlines=(alert,))


def test_a_run_that_succeeds_in_time_loses_its_deadline(harness):
    harness.start(with_deadline())
    harness.succeed("a")
    assert (harness.store.all(Deadline), harness.engine.next_deadline) == ([], None)


def test_a_failed_run_misses_its_deadline_even_after_a_restart(harness):
    harness.start(with_deadline())
    harness.fail("a")
    harness.restart()
    harness.wait(hours=3)
    (work,) = harness.callbacks()
    assert (work.kind, work.deadline.due_at, work.deadline.missed) == (
        "deadline",
        EPOCH + HOUR,
        True,
    )


def test_a_clear_restarts_a_deadline_that_counts_from_queueing(harness):
    harness.start(with_deadline())
    harness.fail("a")
    harness.wait(minutes=30)
    harness.clear()
    assert harness.engine.next_deadline == harness.now + HOUR


def test_an_average_runtime_deadline_needs_enough_runs(harness):
    harness.register(with_deadline(DeadlineReference.AVERAGE_RUNTIME, min_runs=2))
    for minutes in (10, 20):
        harness.trigger()
        assert harness.store.all(Deadline) == []
        harness.wait(minutes=minutes)
        harness.succeed("a")
    harness.trigger()
    assert harness.engine.next_deadline == harness.now + timedelta(minutes=75)


def test_an_average_runtime_that_is_asked_about_after_a_restart_counts_from_queueing(harness):
    alert = DeadlineAlert(reference=DeadlineReference.AVERAGE_RUNTIME, interval=None, min_runs=1)
    harness.start(dag(task("a"), deadlines=(alert,)))
    harness.wait(minutes=10)
    harness.succeed("a")
    harness.trigger()
    harness.restart()
    references = [ask.call.job.reference for ask in harness.other_instructions]
    assert references == [EPOCH + timedelta(minutes=20)] * 2


def test_undeployed_code_keeps_its_graph_and_loses_tasks_that_vanish(harness):
    harness.start(dag(task("a"), task("b", "a"), task("c", "b")))
    harness.register(dag(task("a"), task("c", "a"), task("new")))
    harness.finish()
    assert harness.states() == {"a": "success", "b": "removed", "c": "success"}


def test_a_deployed_run_stays_on_its_bundle(harness):
    harness.start(dag(task("a"), task("b", "a")), bundle="old")
    harness.register(dag(task("a")), bundle="new")
    harness.succeed("a")
    assert harness.execution("b").codebase == "old"


def test_a_broken_file_holds_its_runs_until_it_is_mended(harness):
    spec = dag(task("a"), task("b", "a"))
    harness.start(spec)
    harness.send(RetireDag("dag"))
    harness.succeed("a")
    assert harness.running() == []
    with pytest.raises(NotFoundError, match="does not import"):
        harness.trigger()
    harness.register(spec)
    assert harness.running() == ["b"]


def test_a_finished_run_takes_a_note(harness):
    run = harness.start(dag())
    harness.send(SetRunNote(run, "Fine."))
    assert harness.run().note == "Fine."


@pytest.mark.parametrize("whole_dag", [False, True])
def test_what_is_running_cannot_be_deleted_and_what_has_ended_can(harness, whole_dag):
    run = harness.start(with_deadline())
    command = DeleteDag("dag") if whole_dag else DeleteRun(run)
    with pytest.raises(ConflictError, match="running"):
        harness.send(command)
    harness.mark("failed", "a")
    harness.send(command)
    harness.finish()
    assert (harness.store.all(TaskInstance), harness.engine.next_deadline) == ([], None)
