from dexaflow.model.commands import ExplainRun, SetPool, SetSchedulingState
from dexaflow.model.events import AgentLeft
from dexaflow.model.run import Pool, TaskSelector
from dexaflow.model.sdk.writes import DeferTask
from dexaflow.model.spec import GroupSpec
from dexaflow.model.states import SchedulingState
from tests.support.engine_harness import dag, day, over, task


def why(harness, task_id, map_index=None):
    waits = harness.send(ExplainRun(harness.run_key, TaskSelector(task_id, map_index)))
    return [wait.reason for wait in waits]


def test_it_names_the_upstream_tasks_that_are_left(harness):
    harness.start(dag(task("a"), task("b"), task("m", expansion=over(3)), task("z", "a", "b", "m")))
    harness.succeed("b")
    harness.succeed("m[0]")
    assert why(harness, "z") == [
        "It waits for 'a' (running) and 'm' (2 of 3 unfinished), by its trigger rule all_success."
    ]
    assert (why(harness, "a"), why(harness, "b")) == (["It is running."], [])


def test_in_a_mapped_group_it_speaks_of_the_same_item(harness):
    members = task("a", group_id="g"), task("b", "a", group_id="g")
    harness.start(dag(*members, groups=(GroupSpec(group_id="g", expansion=over(3)),)))
    assert why(harness, "b", 1) == ["It waits for 'a' (running), by its trigger rule all_success."]


def test_it_names_every_limit_that_is_reached(harness_with):
    harness = harness_with(parallelism=1)
    harness.send(SetPool(Pool(name="db", slots=1)))
    limited = task("m", expansion=over(2), pool="db", max_active_tis_per_dag=1)
    harness.start(dag(limited, task("lost", pool="nowhere", priority_weight=0), max_active_tasks=1))
    assert why(harness, "m", 1) == [
        "Pool 'db' has 1 of 1 slots taken, and it needs 1.",
        "Its run has 1 running, and max_active_tasks is 1.",
        "The task has 1 active, and its max_active_tis_per_dag is 1.",
        "All 1 slots that [core] parallelism allows are taken.",
    ]
    assert "'nowhere' does not exist" in why(harness, "lost")[0]


def test_it_gives_the_time_of_a_retry_and_the_name_of_a_trigger(harness):
    harness.start(dag(task("a", retries=2), task("b")))
    harness.fail("a")
    harness.end("b", DeferTask("triggers.Clock", "resume"))
    assert why(harness, "a") == ["Try 2 of 3 is due at 2025-06-01 00:05:00 UTC."]
    assert why(harness, "b") == ["It waits for its trigger, triggers.Clock."]


def test_it_says_why_a_run_has_not_started(harness):
    harness.start(dag(task("a"), max_active_runs=1))
    harness.trigger()
    harness.send(SetSchedulingState("dag", SchedulingState.PAUSED))
    assert why(harness, "a") == [
        "Dag 'dag' is paused.",
        "Its run is queued: 1 running, and max_active_runs is 1.",
    ]


def test_it_names_the_earlier_run(harness):
    harness.start(dag(task("a", depends_on_past=True)), run_id="monday", logical_date=day(1))
    harness.fail("a")
    harness.trigger(logical_date=day(2))
    assert why(harness, "a") == [
        "It depends on the past, and 'a' has not succeeded in the earlier run 'monday'."
    ]


def test_it_says_when_there_is_no_agent_and_explains_only_a_few_of_a_map(harness):
    harness.send(AgentLeft(harness.agent_id))
    harness.start(dag(task("m", expansion=over(500))))
    waits = harness.send(ExplainRun(harness.run_key, per_task=2))
    assert [wait.reason for wait in waits] == ["No agent is ready to run project 'project'."] * 2
