import pytest

from dexaflow.model.run import TaskSelector
from tests.support.engine_harness import dag, loop, over, task


def looping(**limits):
    return dag(
        task("before"),
        task("body", "before", group_id="loop"),
        task("gate", "body", group_id="loop"),
        task("after", "gate"),
        groups=(loop("loop", "body", "gate", **limits),),
    )


def go_round(harness, iterations):
    for iteration in iterations:
        harness.succeed(f"body@{iteration}")
        harness.succeed(f"gate@{iteration}", stop=iteration == iterations[-1])


@pytest.fixture
def looped(harness):
    """A run whose loop went round three times."""
    harness.start(looping())
    harness.succeed("before")
    go_round(harness, [1, 2, 3])
    harness.succeed("after")
    return harness


def test_a_loop_goes_round_until_its_gate_stops_it(looped):
    rounds = [f"{name}@{i}" for i in (1, 2, 3) for name in ("body", "gate")]
    assert looped.started == ["before", *rounds, "after"]
    assert looped.run().state == "success"


def test_a_failed_iteration_ends_the_loop_and_fails_what_follows(harness):
    harness.start(looping())
    harness.succeed("before")
    harness.succeed("body@1")
    harness.succeed("gate@1", stop=False)
    harness.restart()
    harness.fail("body@2")
    assert (harness.states()["after"], harness.run().state) == ("upstream_failed", "failed")


@pytest.mark.parametrize(
    ("limits", "stop", "words"),
    [
        ({}, None, "without saying"),
        ({"max_iterations": 1}, False, "past its limit"),
        ({"has_until": False}, True, "cannot stop before"),
    ],
)
def test_a_gate_that_breaks_the_loops_rules_fails(harness, limits, stop, words):
    harness.start(looping(**limits))
    harness.succeed("before")
    harness.succeed("body@1")
    harness.succeed("gate@1", stop=stop)
    assert harness.states()["gate@1"] == "failed"
    assert words in harness.logs[0].message


def test_a_map_in_a_loop_expands_anew_in_each_iteration(harness):
    spec = dag(
        task("source", group_id="loop"),
        task("m", "source", group_id="loop", expansion=over("source")),
        task("gate", "m", group_id="loop"),
        groups=(loop("loop", "m", "gate"),),
    )
    harness.start(spec)
    harness.succeed("source@1", items=1)
    harness.succeed("m[0]@1")
    harness.succeed("gate@1", stop=False)
    harness.succeed("source@2", items=2)
    assert harness.running() == ["m[0]@2", "m[1]@2"]
    context = harness.context("m[1]@2").loop
    assert (context.index, context.terminal_is_mapped) == (2, True)
    assert context.region_id == harness.instance("gate@2").region_id


def test_clearing_a_gate_drops_later_iterations_and_forks_the_region(looped):
    first_region = looped.instance("gate@1").region_id
    cleared = looped.clear(TaskSelector("body", iteration=1), downstream=True)
    assert cleared == ["after", "body@1", "gate@1", "body@2", "body@3", "gate@2", "gate@3"]
    assert "body@2" not in looped.states()
    looped.succeed("body@1")
    looped.succeed("gate@1", stop=False)
    looped.restart()
    context = looped.context("body@2").loop
    assert (context.trajectory, context.resumes_from_index) == (2, 2)
    assert context.forked_from_region_id == first_region != context.region_id
    go_round(looped, [2])
    assert looped.running() == ["after"]


def test_later_iterations_can_be_kept(looped):
    looped.clear(TaskSelector("gate", iteration=1), later_iterations=False)
    looped.succeed("gate@1", stop=False)
    assert (looped.instance("gate@3").try_number, looped.run().state) == (1, "success")


def test_dropping_an_iteration_stops_what_runs_in_it(harness):
    harness.start(looping())
    harness.succeed("before")
    harness.succeed("body@1")
    harness.succeed("gate@1", stop=False)
    dropped = harness.execution("body@2")
    harness.clear("gate")
    assert list(harness.stopped) == [dropped.execution_id]
    assert harness.engine.instance_of(dropped.execution_id) is None
