import pytest

from dexaflow.model.run import TaskSelector
from dexaflow.model.spec import Concat, GroupSpec, Literals, Output, Product, Zip
from dexaflow.model.states import TriggerRule
from tests.support.engine_harness import dag, over, task

A, B = Output("a"), Output("b")


def fan_out():
    return dag(
        task("source"), task("work", "source", expansion=over("source")), task("total", "work")
    )


def states_of(harness, task_id):
    found = [i for i in harness.instances().values() if i.task_id == task_id]
    return [instance.state for instance in sorted(found, key=lambda i: i.map_index)]


@pytest.mark.parametrize(
    ("expansion", "length"),
    [
        (Product((A, B, Literals(2))), 12),
        (Zip((A, B)), 2),
        (Zip((A, B), longest=True), 3),
        (Concat((A, B, Zip((A, B)))), 7),
    ],
)
def test_a_map_has_an_instance_for_each_item(harness, expansion, length):
    harness.start(dag(task("a"), task("b"), task("m", "a", "b", expansion=expansion)))
    harness.succeed("a", items=2)
    harness.succeed("b", items=3)
    assert states_of(harness, "m") == ["running"] * length
    assert harness.context("m[1]").expanded_ti_count == length


def test_what_follows_a_map_waits_for_all_of_it(harness):
    harness.start(fan_out())
    harness.succeed("source", items=2)
    harness.succeed("work[1]")
    assert harness.running() == ["work[0]"]
    harness.succeed("work[0]")
    assert harness.running() == ["total"]


def test_an_empty_map_is_skipped(harness):
    harness.start(fan_out())
    harness.succeed("source", items=0)
    assert harness.states() == {"source": "success", "work": "skipped", "total": "skipped"}


@pytest.mark.parametrize(("end", "state"), [("fail", "upstream_failed"), ("skip", "skipped")])
def test_a_map_follows_its_source_whatever_its_rule(harness, end, state):
    mapped = task("m", "a", expansion=over("a"), trigger_rule=TriggerRule.ALL_DONE)
    harness.start(dag(task("a"), mapped))
    getattr(harness, end)("a")
    assert harness.states()["m"] == state


def test_a_map_over_a_map_has_an_instance_for_each_returned_value(harness):
    harness.start(dag(task("a", expansion=over(3)), task("b", "a", expansion=over("a"))))
    harness.succeed("a[0]", items=1)
    harness.succeed("a[1]")
    harness.succeed("a[2]", items=1)
    assert harness.running() == ["b[0]", "b[1]"]


@pytest.mark.parametrize("other", ["a", 10**12])
def test_a_product_past_the_limit_fails_with_a_log_line(harness_with, other):
    harness = harness_with(max_map_length=10)
    harness.start(dag(task("a"), task("m", "a", expansion=over(4, other))))
    harness.succeed("a", items=3)
    (log,) = harness.logs
    assert (harness.states()["m"], log.log_id) == ("failed", harness.instance("m").id)
    assert "the limit is 10" in log.message


def test_a_map_shrinks_after_a_clear(harness):
    harness.start(fan_out())
    harness.succeed("source", items=4)
    harness.finish()
    harness.clear()
    harness.succeed("source", items=2)
    assert harness.context("work[0]").expanded_ti_count == 2
    harness.finish()
    assert states_of(harness, "work") == ["success", "success", "removed", "removed"]
    assert (harness.states()["total"], harness.run().state) == ("success", "success")


def test_a_map_grows_after_a_clear(harness):
    harness.start(fan_out())
    harness.succeed("source", items=1)
    harness.finish()
    harness.clear()
    harness.succeed("source", items=3)
    assert [harness.instance(name).try_number for name in harness.running()] == [2, 1, 1]


def test_a_cleared_placeholder_expands(harness):
    harness.start(fan_out())
    harness.fail("source")
    harness.clear()
    harness.succeed("source", items=2)
    assert [harness.instance(name).try_number for name in harness.running()] == [1, 1]


def grouped(rule=TriggerRule.ALL_SUCCESS, **first):
    return dag(
        task("source"),
        task("first", "source", group_id="group", **first),
        task("second", "first", group_id="group", trigger_rule=rule),
        task("total", "second", trigger_rule=TriggerRule.ALL_DONE),
        groups=(GroupSpec(group_id="group", expansion=over("source")),),
    )


def test_a_mapped_group_runs_depth_first(harness):
    harness.start(grouped())
    harness.succeed("source", items=3)
    harness.succeed("first[2]")
    assert harness.running() == ["first[0]", "first[1]", "second[2]"]


def test_each_item_of_a_group_has_its_own_outcome(harness):
    harness.start(grouped())
    harness.succeed("source", items=3)
    harness.fail("first[0]")
    harness.skip("first[1]")
    harness.finish()
    assert states_of(harness, "second") == ["upstream_failed", "skipped", "success"]


def test_one_failed_in_a_group_is_judged_for_each_item(harness):
    harness.start(grouped(TriggerRule.ONE_FAILED))
    harness.succeed("source", items=2)
    harness.succeed("first[0]")
    harness.fail("first[1]")
    assert states_of(harness, "second") == ["skipped", "running"]


def test_a_branch_in_a_group_chooses_for_its_own_item(harness):
    harness.start(grouped(can_skip_downstream=True))
    harness.succeed("source", items=2)
    harness.branch("first[0]", follow=[], skip=["second"])
    harness.branch("first[1]", follow=["second"], skip=[])
    assert states_of(harness, "second") == ["skipped", "running"]


@pytest.mark.parametrize(("items", "states"), [(1, ["success", "removed"]), (3, ["success"] * 3)])
def test_a_group_is_resized_after_a_clear_and_keeps_its_order(harness, items, states):
    harness.start(grouped())
    harness.succeed("source", items=2)
    harness.finish()
    harness.clear()
    harness.succeed("source", items=items)
    harness.succeed("first[0]")
    assert "second[2]" not in harness.running()
    harness.finish()
    assert states_of(harness, "first") == states_of(harness, "second") == states


def test_clearing_one_item_of_a_group_leaves_the_others(harness):
    harness.start(grouped())
    harness.succeed("source", items=3)
    harness.finish()
    cleared = harness.clear(TaskSelector("first", 1), downstream=True)
    assert cleared == ["first[1]", "second[1]", "total"]


def test_an_inner_mapped_group_waits_only_for_its_own_outer_item(harness):
    groups = (
        GroupSpec(group_id="outer", expansion=over(2)),
        GroupSpec(group_id="inner", parent_id="outer", expansion=over(3)),
    )
    harness.start(dag(task("a", group_id="outer"), task("b", "a", group_id="inner"), groups=groups))
    harness.succeed("a[1]")
    assert harness.running() == ["a[0]", "b[3]", "b[4]", "b[5]"]
