import pytest
from msgspec.structs import replace

from dexaflow.model.access import Role
from dexaflow.model.commands import RetireDag
from dexaflow.model.dag import DagWarning
from tests.api.story import BROKEN, register
from tests.support.api import serving
from tests.support.engine_harness import task
from tests.support.records import NOW


@pytest.mark.parametrize(
    ("path", "query", "expected"),
    [
        ("/dags", {}, "asking broken sales"),
        ("/dags", {"limit": 1, "offset": 1}, "broken"),
        ("/dags", {"order_by": "-last_run_state"}, "sales asking broken"),
        ("/dags", {"paused": True}, "broken"),
        ("/dags", {"tags": ["money", "daily"]}, "broken sales"),
        ("/dags", {"tags": ["money", "daily"], "tags_match_mode": "all"}, "sales"),
        ("/dags", {"owners": "AN"}, "sales"),
        ("/dags", {"dag_id_pattern": "AL|o_e"}, "broken sales"),
        ("/dags", {"dag_id_prefix_pattern": "s"}, "sales"),
        ("/dags", {"dag_id_prefix_pattern": "S"}, ""),
        ("/dags", {"dag_display_name_pattern": "<b>"}, "sales"),
        ("/dags", {"has_import_errors": True}, "broken"),
        ("/dags", {"last_dag_run_state": "running"}, "asking"),
        ("/dags", {"is_scheduled": True}, ""),
        ("/ui/dags", {"dag_run_state": "failed"}, "broken"),
        ("/ui/dags", {"dag_run_state": "failed", "dag_run_state_within_hours": 1}, ""),
        ("/ui/dags", {"has_pending_actions": True}, "asking"),
        ("/ui/dags", {"relative_fileloc_prefix": "tea"}, ""),
        ("/ui/dags", {"relative_fileloc_prefix": "team", "scheduling_state": "paused"}, "broken"),
    ],
)
def test_the_list_is_filtered_and_ordered(told, path, query, expected):
    assert told.column(path, "dag_id", **query) == expected.split()


def test_the_total_counts_beyond_the_page(told):
    assert [
        told.get("/dags", limit=n, offset=m)["total_entries"]
        for n, m in ((0, 0), (1, 0), (5, 1), (5, 9))
    ] == [3] * 4


def test_the_ui_gets_each_dags_latest_runs_and_their_counts(told):
    asking, broken, _ = told.get("/ui/dags", dag_runs_limit=2)["dags"]

    assert [run["run_id"] for run in broken["latest_dag_runs"]] == ["day_1", "day_2"]
    assert (asking["has_unfinished_runs"], broken["has_unfinished_runs"]) == (True, False)
    numbers = [run["id"] for run in broken["latest_dag_runs"]]
    assert told.get("/ui/dags/recent_task_instance_state_counts", dag_run_ids=numbers)["dags"] == [
        {
            "dag_id": "broken",
            "run_ids": ["day_1"],
            "state_counts": {"failed": 1, "upstream_failed": 1},
        }
    ]
    assert told.column("/ui/dags/run_state_counts", "state_counts", dag_ids="broken") == [
        {"queued": 0, "running": 0, "success": 0, "failed": 3}
    ]
    assert told.get("/ui/dags/broken/latest_run")["run_id"] == "day_1"
    assert told.column("/dagStats", "dag_id") == ["asking", "broken", "sales"]


def test_the_home_page_counts(told):
    history = told.get("/ui/dashboard/historical_metrics_data", start_date="2026-01-01T00:00:00Z")

    assert history["dag_run_states"] == {"queued": 0, "running": 1, "success": 1, "failed": 3}
    assert {state: n for state, n in history["task_instance_states"].items() if n} == {
        "success": 9,
        "failed": 3,
        "upstream_failed": 3,
        "no_status": 1,
        "deferred": 1,
        "awaiting_input": 1,
    }
    assert list(told.get("/ui/dashboard/dag_stats").values()) == [2, 1, 1, 0]


def test_details_and_tasks_come_from_the_current_version(told):
    details = told.get("/dags/sales/details")

    assert details["params"]["size"]["value"] == 2
    assert details["latest_dag_version"] == told.get("/dags/sales/dagVersions/1")
    assert told.column("/dags/sales/tasks", "task_id", order_by="retry_delay")[0] == "check.flaky"
    assert told.get("/dags/sales/tasks/each")["downstream_task_ids"] == ["check.flaky"]
    assert told.get("/dagTags")["tags"] == ["daily", "money"]
    assert told.get("/ui/dags/timetable_types")["timetable_types"] == ["NullTimetable"]
    assert told.status("GET", "/dags/nope/details") == 404


def test_files_are_listed_with_their_import_errors(told):
    assert told.get("/importErrors", filename_pattern="BROKEN")["import_errors"] == [
        told.get("/importErrors/7")
    ]
    assert told.get("/dagBundles/project")["dag_count"] == 3
    assert told.column("/dagBundles", "import_error_count") == [1]
    assert told.column("/dagBundles/project/files", "import_error_count") == [0, 1, 0]
    assert told.column("/ui/dags/folders", "folder") == ["team"]
    assert told.get("/ui/dagBundles/count") == {"total_entries": 1}


def test_versions_keep_their_source_and_can_be_compared(busy):
    register(busy.rig, replace(BROKEN, tasks=(task("divide", retries=2), task("new/one"))), "2")

    diff = busy.get("/dags/broken/dagVersions/diff", base_version_number=1, target_version_number=2)

    assert [(change["path"], change["operation"]) for change in diff["changes"]] == [
        ("/dag/tasks/after", "removed"),
        ("/dag/tasks/divide/retries", "changed"),
        ("/dag/tasks/new~1one", "added"),
        ("/provenance/source_digest", "changed"),
    ]
    assert busy.column("/dags/broken/dagVersions", "version_number", order_by="-id") == [2, 1]
    assert busy.get("/dagSources/broken", version_number=1)["content"] == "# 1"
    assert busy.request("GET", "/dagSources/broken", None, {"Accept": "text/plain"}).text == "# 2"
    assert [node["id"] for node in busy.get("/ui/grid/structure/broken")] == [
        "divide",
        "new/one",
        "after",
    ]


def test_dags_are_paused_singly_by_filter_and_in_bulk(busy):
    assert busy.send("PATCH", "/dags/sales", {"is_paused": True}, update_mask="is_paused")[
        "is_paused"
    ]
    assert busy.status("PATCH", "/dags/sales", {}) == 422
    assert (
        busy.send("PATCH", "/dags", {"is_paused": False}, tags="daily", limit=1)["total_entries"]
        == 2
    )
    assert busy.column("/dags", "dag_id", paused=True) == []

    entities = [{"dag_id": "sales", "is_paused": True}, {"dag_id": "nope", "is_paused": True}]
    action = {"action": "update", "entities": entities}
    refused = busy.send("PATCH", "/dags/bulk", {"actions": [action]})["update"]
    assert (refused["success"], refused["errors"][0]["status_code"]) == ([], 404)
    action["action_on_non_existence"] = "skip"
    assert busy.send("PATCH", "/dags/bulk", {"actions": [action]})["update"]["success"] == ["sales"]


def test_favourites_are_each_users_own(busy):
    busy.send("POST", "/dags/sales/favorite")
    assert busy.status("POST", "/dags/sales/favorite") == 409
    assert busy.column("/ui/dags", "dag_id", is_favorite=True) == ["sales"]

    busy.act_as(Role.VIEWER)

    assert busy.column("/ui/dags", "dag_id", is_favorite=True) == []
    assert busy.status("POST", "/dags/sales/unfavorite") == 409


def test_a_retired_dag_is_hidden_and_a_deleted_one_is_gone(busy):
    busy.rig.command(RetireDag("broken"))
    busy.send("POST", "/dags/sales/favorite")

    busy.send("DELETE", "/dags/sales")

    assert busy.column("/dags", "dag_id") == ["asking"]
    assert busy.column("/dags", "dag_id", exclude_stale=False) == ["asking", "broken"]
    assert busy.column("/eventLogs", "event", dag_id="sales") == ["favorite_dag", "delete_dag"]


def test_a_warning_of_our_own_has_a_type_that_clients_know(busy):
    with busy.rig.store.transaction() as tx:
        tx.save(DagWarning(dag_id="sales", kind="timetable", message="It raised.", at=NOW))

    assert busy.column("/dagWarnings", "message", dag_id="sales") == ["It raised."]


def test_only_a_known_file_is_parsed_on_request(api, tmp_path):
    asked = []
    with serving(api.rig.store, tmp_path, reparse=lambda *file: asked.append(file)) as api:
        register(api.rig, BROKEN)
        token = api.get("/dags/broken")["file_token"]

        assert api.status("PUT", f"/parseDagFile/{token}") == 201
        assert api.status("PUT", f"/parseDagFile/{token[:-4]}") == 404
    assert asked == [("project", "team/broken.py")]
