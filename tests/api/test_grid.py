"""The grid, the graph, the Gantt chart and loops."""

import json

from dexaflow.api.views.graph import Focus, Graph
from dexaflow.model.spec import EdgeLabel, GroupSpec
from tests.support.contract import check
from tests.support.engine_harness import dag, task


def squares(api, dag_id, run_id, **query):
    line = json.loads(
        api.request(
            "GET", f"/ui/grid/ti_summaries/{dag_id}", run_ids=[run_id, "nope"], **query
        ).text
    )
    check(line, "GridTISummaries")
    return {each["task_id"]: each for each in line["task_instances"]}


def edges(graph):
    return {f"{edge['source_id']} > {edge['target_id']}" for edge in graph}


def test_maps_groups_and_loops_are_summed_up(told):
    found = squares(told, "sales", "full")

    assert {id: each["child_states"] for id, each in found.items() if each["child_states"]} == {
        "each": {"success": 3},
        "check": {"success": 1},
        "again": {"success": 4},
    }
    assert (
        found["again"]["loop_iterations_count"],
        found["again.body"]["latest_region_index"],
    ) == (2, 2)
    assert squares(told, "asking", "open")["then"]["state"] is None


def test_a_window_of_time_narrows_the_squares(told):
    assert squares(told, "sales", "full", start_date_gte="2026-01-01") == squares(
        told, "sales", "full"
    )
    assert squares(told, "sales", "full", end_date_lte="2026-01-01") == {}


def test_the_grids_runs_are_marked(told):
    assert [
        run["duration"] for run in told.get("/ui/grid/runs/broken", order_by="-run_after", limit=2)
    ] == [10, 20]
    assert told.get("/ui/grid/runs/asking")[0]["has_missed_deadline"]


def test_the_gantt_chart_has_every_try_of_the_unmapped_tasks(told):
    assert told.column("/ui/gantt/sales/full", "task_id") == [
        *["again.body"] * 2,
        *["again.gate"] * 2,
        *["check.flaky"] * 2,
        "list",
    ]


def test_a_loop_tells_how_it_ended(told):
    loop = told.get("/ui/grid/loop/sales/full/again")

    assert (loop["status"], loop["stopped_at_iteration"]) == ("stopped_early", 2)
    assert [each["decision_reason"] for each in loop["iterations"]] == ["at 1", "at 2"]
    assert told.column("/ui/grid/loop-history/sales/again", "iterations_ran") == [2]
    assert told.status("GET", "/ui/grid/loop/sales/full/check") == 422
    assert told.status("GET", "/ui/grid/loop/sales/full/again", loop_region_id="odd") == 422


def test_what_is_wired_to_a_group_goes_through_its_joins(told):
    assert edges(told.get("/ui/structure/structure_data", dag_id="sales")["edges"]) == {
        "list > each",
        "each > check.upstream_join_id",
        "check.upstream_join_id > check.flaky",
        "check.flaky > check.downstream_join_id",
        "check.downstream_join_id > again.upstream_join_id",
        "again.upstream_join_id > again.body",
        "again.body > again.gate",
    }


def test_a_narrowed_graph_has_no_edge_to_what_it_leaves_out(told):
    query = {"dag_id": "sales", "root": "each", "include_downstream": True, "depth": 1}

    graph = told.get("/ui/structure/structure_data", **query)

    assert [node["id"] for node in graph["nodes"]] == ["each", "check"]
    assert edges(graph["edges"]) == {
        "each > check.upstream_join_id",
        "check.upstream_join_id > check.flaky",
    }


def test_tasks_come_after_their_upstream_and_otherwise_as_declared():
    graph = Graph(dag(task("load", "clean"), task("clean", "fetch"), task("fetch"), task("other")))

    assert [node["id"] for node in graph.grid_nodes()] == ["fetch", "other", "clean", "load"]
    assert list(graph.narrowed(Focus("load", True, False, None)).tasks) == [
        "load",
        "clean",
        "fetch",
    ]


def test_groups_that_depend_on_each_other_are_still_drawn():
    spec = dag(
        task("a.1", group_id="a"),
        task("b.1", "a.1", group_id="b"),
        task("a.2", "b.1", group_id="a"),
        groups=(GroupSpec(group_id="a"), GroupSpec(group_id="b")),
    )

    assert [node["id"] for node in Graph(spec).graph_nodes()] == ["a", "b"]


def test_edges_carry_labels_and_mark_setups():
    spec = dag(
        task("up", is_setup=True),
        task("down", "up", is_teardown=True),
        edge_labels=(EdgeLabel("up", "down", "then"),),
    )

    assert Graph(spec).edges() == [
        {"source_id": "up", "target_id": "down", "label": "then", "is_setup_teardown": True}
    ]
