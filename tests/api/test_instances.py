"""Task instances, with their XComs, their state and their requests for input."""

import pytest

from dexaflow.model.access import Role
from dexaflow.model.run import InputRequest, Person
from tests.api.story import RUN, TASKS

EVERY = "/dags/~/dagRuns/~/taskInstances"
OPEN = "/dags/asking/dagRuns/open/taskInstances"
DAY = "/dags/broken/dagRuns/day_1/taskInstances"


def names(instances):
    instances = instances["task_instances"] if isinstance(instances, dict) else instances
    return sorted(f"{each['task_id']}{each.get('region_index', '')}" for each in instances)


def region_of(api, task_id, iteration):
    found = api.get(TASKS, task_id=task_id, loop_id="again", iteration=iteration)
    return {name: found["task_instances"][0][name] for name in ("region_id", "region_index")}


@pytest.mark.parametrize(
    ("path", "query", "expected"),
    [
        (EVERY, {"state": ["no_status", "deferred"]}, "then wait"),
        (EVERY, {"duration_gte": 25}, "divide"),
        (EVERY, {"try_number": 2}, "check.flaky"),
        (EVERY, {"rendered_map_index_pattern": "2"}, "each2"),
        (EVERY, {"logical_date_gte": "2026-02-28"}, "after divide"),
        (TASKS, {"map_index": [0, 2]}, "each0 each2"),
        (TASKS, {"task_group_id": "check"}, "check.flaky"),
        (TASKS, {"loop_id": "again", "iteration": 2}, "again.body2 again.gate2"),
        (f"{TASKS}/each/listMapped", {"order_by": "-map_index", "limit": 1}, "each2"),
    ],
)
def test_the_list_is_filtered(told, path, query, expected):
    assert names(told.get(path, **query)) == expected.split()


def test_the_batch_form_takes_null_for_no_state(told):
    assert names(told.send("POST", f"{EVERY}/list", {"state": [None]})) == ["then"]


def test_one_instance_is_found_by_its_index_or_its_region(told):
    assert told.get(f"{TASKS}/list")["rendered_fields"] == {"command": "ls"}
    assert told.get(f"{TASKS}/each/1")["rendered_map_index"] == "1"
    assert told.status("GET", f"{TASKS}/each") == 404
    assert told.status("GET", f"{TASKS}/list/listMapped") == 404
    assert told.status("GET", f"{TASKS}/again.body") == 400
    second = told.get(f"{TASKS}/again.body", **region_of(told, "again.body", 2))
    assert second["loop_iteration"] == {"loop_id": "again", "iteration": 2}


def test_every_try_is_kept(told):
    assert told.column(f"{TASKS}/check.flaky/tries", "state") == ["failed", "success"]
    assert told.get(f"{TASKS}/check.flaky/-1/tries/1")["state"] == "failed"
    past = told.get(f"/ui{RUN}/execution", task_id="check.flaky", try_number=1)
    assert [each["state"] for each in past["task_instances"]] == ["failed"]
    looped = told.get(f"/ui{RUN}/execution", task_id="again.body")
    assert [region["node_id"] for region in looped["regions"]] == ["again"]


def test_a_waiting_task_says_what_for(told):
    assert told.column(f"{OPEN}/then/dependencies", "name") == ["Trigger Rule"]
    assert told.column(f"{TASKS}/each/0/dependencies", "name") == []
    trigger = told.get(f"{OPEN}/wait")["trigger"]
    assert (trigger["classpath"], trigger["kwargs"]) == ("triggers.Clock", "{}")


def test_extra_links_are_read_from_xcoms(told):
    links = told.get(f"{TASKS}/list/links")["extra_links"]

    assert links == {"Docs": "https://example.org/docs", "Unset": None}


def test_xcoms_are_listed_and_read(told):
    keys = told.column(f"{TASKS}/~/xcomEntries", "key", exclude_internal_keys=True)
    assert (len(keys), told.get(f"{TASKS}/~/xcomEntries")["total_entries"]) == (8, 10)
    assert told.get(f"{TASKS}/each/xcomEntries/return_value", map_index=2)["value"] == 20
    assert (
        told.get(f"{TASKS}/list/xcomEntries/return_value", stringify=True)["value"] == "[1, 2, 3]"
    )
    described = told.get(f"{TASKS}/list/xcomEntries/a%2Fb", deserialize=True)
    assert described["value"] == "decimal.Decimal@version=1(1.5)"
    first = region_of(told, "again.body", 1)
    assert told.get(f"{TASKS}/again.body/xcomEntries/return_value", **first)["value"] == 1


def test_an_xcom_is_made_changed_and_deleted(busy):
    entries, key = f"{TASKS}/each/xcomEntries", "..%2Fit's%20%3Cé%3E"
    body = {"key": "../it's <é>", "value": {"a": "hunter2"}, "map_index": 1}
    busy.send("POST", entries, body)
    assert busy.status("POST", entries, body) == 409
    assert busy.status("POST", entries, body | {"key": "_airflow_loop_x"}) == 400

    busy.send("PATCH", f"{entries}/{key}", {"value": [1], "map_index": 1})

    assert busy.get(f"{entries}/{key}", map_index=1)["value"] == [1]
    assert "hunter2" not in str(busy.get("/eventLogs"))
    busy.send("DELETE", f"{entries}/{key}", map_index=1)
    assert busy.status("GET", f"{entries}/{key}", map_index=1) == 404


def test_the_state_store_is_edited_for_each_instance(busy):
    store = f"{TASKS}/each/state-store"
    for index in (0, 1):
        busy.send("PUT", f"{store}/job", {"value": index, "expires_at": None}, map_index=index)
    busy.send("PUT", f"{store}/other", {"value": "x"}, map_index=1)
    busy.send("PATCH", f"{store}/job", {"value": {"id": 7}}, map_index=1)
    assert busy.column(store, "value", map_index=1) == [{"id": 7}, "x"]
    assert busy.get(f"{store}/other", map_index=1)["expires_at"].startswith("2026-03-31")

    busy.send("DELETE", f"{store}/job", map_index=1)
    assert busy.column(store, "key", map_index=1) == ["other"]
    busy.send("DELETE", store, all_map_indices=True)
    assert busy.column(store, "key", map_index=0) == []


@pytest.mark.parametrize(("keep", "left"), [(True, ["job"]), (False, [])])
def test_clearing_makes_new_tries_and_may_keep_their_state(busy, keep, left):
    busy.send("PUT", f"{DAY}/divide/state-store/job", {"value": 1})
    body = {
        "dag_run_id": "day_1",
        "task_ids": ["divide"],
        "include_downstream": True,
        "keep_task_state": keep,
    }
    assert names(busy.send("POST", "/dags/broken/clearTaskInstances", body)) == ["after", "divide"]
    assert busy.get(f"{DAY}/divide")["state"] == "failed"

    busy.send("POST", "/dags/broken/clearTaskInstances", body | {"dry_run": False})

    assert busy.column(f"{DAY}/divide/tries", "state") == ["failed", None]
    assert busy.column(f"{DAY}/divide/state-store", "key") == left


@pytest.mark.parametrize(
    "body",
    [
        {"only_failed": True, "only_running": True},
        {"dag_run_id": "full", "start_date": "2026-01-01T00:00:00Z"},
        {"task_ids": ["list"], "task_group_id": "check"},
        {"task_ids": []},
    ],
)
def test_a_clear_that_contradicts_itself_is_refused(told, body):
    assert told.status("POST", "/dags/sales/clearTaskInstances", body) == 422


def test_marking_has_a_dry_run(busy):
    body = {"new_state": "failed"}
    assert names(busy.send("PATCH", f"{TASKS}/each/dry_run", body)) == ["each0", "each1", "each2"]
    assert names(busy.send("PATCH", f"{RUN}/taskGroupInstances/check/dry_run", body)) == [
        "check.flaky"
    ]

    busy.send("PATCH", f"{TASKS}/each/1", body | {"note": "bad"})
    busy.send("PATCH", f"{RUN}/taskGroupInstances/check", {"new_state": "SKIPPED"})

    assert busy.column(f"{TASKS}/each/listMapped", "note", state="failed") == ["bad"]
    assert busy.get(f"{TASKS}/check.flaky")["state"] == "skipped"
    assert busy.status("PATCH", f"{TASKS}/each/1", body) == 409


def test_one_iteration_of_a_loop_is_annotated(busy):
    assert busy.status("PATCH", f"{TASKS}/again.body", {"note": "x"}) == 400

    busy.send("PATCH", f"{TASKS}/again.body", {"note": "x"}, **region_of(busy, "again.body", 2))

    assert busy.column(TASKS, "note", task_id="again.body", order_by="id") == [None, "x"]


def test_instances_are_changed_and_deleted_in_bulk(busy):
    actions = [
        {"action": "update", "entities": [{"task_id": "each", "map_index": 2, "note": "n"}]},
        {"action": "delete", "entities": ["list"]},
    ]

    outcome = busy.send("PATCH", TASKS, {"actions": actions})
    busy.send("DELETE", f"{TASKS}/each", map_index=0)

    assert outcome["update"]["success"] == [busy.get(f"{TASKS}/each/2")["id"]]
    assert outcome["delete"]["success"] == ["sales.full.list[-1]"]
    assert busy.status("GET", f"{TASKS}/list") == 404
    assert busy.column(f"{TASKS}/each/listMapped", "note") == [None, "n"]


def test_a_task_that_is_marked_in_bulk_with_its_upstream_does_not_start(busy):
    tasks = "/dags/broken/dagRuns/day_1/taskInstances"
    busy.send("PATCH", "/dags/broken", {"is_paused": False})
    entities = [{"task_id": name, "new_state": "success"} for name in ("divide", "after")]

    outcome = busy.send("PATCH", tasks, {"actions": [{"action": "update", "entities": entities}]})

    assert (len(outcome["update"]["success"]), outcome["update"]["errors"]) == (2, [])
    assert busy.get(f"{tasks}/after")["try_number"] == 0


def test_open_requests_are_listed(told):
    found = told.get(
        "/dags/~/dagRuns/~/hitlDetails", response_received=False, subject_search="ship"
    )

    assert found["hitl_details"] == [told.get(f"{OPEN}/ask/-1/hitlDetails")]
    assert told.get(f"{OPEN}/ask/-1/hitlDetails/tries/1")["options"] == ["Yes", "No"]
    assert told.status("GET", f"{OPEN}/wait/-1/hitlDetails") == 404


def test_only_a_person_who_was_asked_may_answer(busy):
    path, answer = f"{OPEN}/ask/-1/hitlDetails", {"chosen_options": ["Yes"]}
    with busy.rig.store.transaction() as tx:
        (request,) = tx.all(InputRequest)
        request.assigned_users = [Person("ana", "Ana")]
        tx.save(request)
    assert busy.status("PATCH", path, answer) == 403
    busy.act_as(Role.OPERATOR, "ana")
    assert busy.status("PATCH", path, {"chosen_options": ["Maybe"]}) == 400

    busy.send("PATCH", path, answer)

    answered = busy.column(
        "/dags/~/dagRuns/~/hitlDetails", "chosen_options", responded_by_user_id="ana"
    )
    assert answered == [["Yes"]]
    assert busy.status("PATCH", path, answer) == 409
