"""The work for one task does not grow with its run. Work is counted in lines of the engine."""

import sys
from pathlib import Path

import pytest

import dexaflow.engine
from dexaflow.model.commands import SetPool
from dexaflow.model.run import Pool
from dexaflow.model.spec import GroupSpec
from dexaflow.model.states import TriggerRule
from tests.support.engine_harness import dag, loop, over, task

ENGINE = str(Path(dexaflow.engine.__file__).parent)
SMALL, LARGE = 50, 300


def lines_run(work):
    count = 0

    def trace(frame, event, arg):
        nonlocal count
        count += 1
        return trace if frame.f_code.co_filename.startswith(ENGINE) else None

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(previous)
    return count


def fan_out(harness, size):
    harness.start(dag(task("a"), task("m", "a", expansion=over("a")), task("z", "m")))
    harness.succeed("a", items=size)


def map_after_map(harness, size):
    harness.start(dag(task("a", expansion=over(size)), task("b", "a", expansion=over(size))))


def mapped_group(harness, size):
    members = task("a", group_id="g"), task("b", "a", group_id="g")
    harness.start(dag(*members, groups=(GroupSpec(group_id="g", expansion=over(size)),)))


def wide_join(harness, size):
    names = [f"t{i}" for i in range(size)]
    harness.start(dag(*map(task, names), task("z", *names, trigger_rule=TriggerRule.NONE_FAILED)))


def chain(harness, size):
    harness.start(dag(task("t0"), *(task(f"t{i + 1}", f"t{i}") for i in range(size))))


def many_runs_in_a_full_pool(harness, size):
    harness.send(SetPool(Pool(name="small", slots=2)))
    harness.register(dag(task("a", pool="small"), max_active_runs=size))
    for _ in range(size):
        harness.trigger()


def long_queue_of_runs(harness, size):
    harness.register(dag(task("a"), max_active_runs=2))
    for _ in range(size):
        harness.trigger()


def long_loop(harness, size):
    group = loop("loop", "gate", "gate", max_iterations=size)
    harness.start(dag(task("gate", group_id="loop"), task("z", "gate"), groups=(group,)))
    for iteration in range(1, size + 1):
        harness.succeed_in(*harness.executions(), stop=iteration == size)


@pytest.mark.parametrize(
    "scenario",
    [
        fan_out,
        map_after_map,
        mapped_group,
        wide_join,
        chain,
        many_runs_in_a_full_pool,
        long_queue_of_runs,
        long_loop,
    ],
)
def test_a_task_costs_the_same_in_a_large_run(harness_with, scenario):
    def cost_of_a_task(size):
        harness = harness_with()
        lines = lines_run(lambda: (scenario(harness, size), harness.finish()))
        assert harness.run().state == "success"
        return lines / len(harness.started)

    assert cost_of_a_task(LARGE) < 1.1 * cost_of_a_task(SMALL)


def test_depth_needs_no_recursion(harness):
    depth = 3 * sys.getrecursionlimit()
    following = (task(f"t{i + 1}", f"t{i}", is_empty=True) for i in range(depth))
    harness.start(dag(task("t0", is_setup=True), *following))
    harness.fail("t0")
    assert len(harness.clear("t0", downstream=True)) == depth + 1
    harness.succeed("t0")
    assert harness.run().state == "success"
