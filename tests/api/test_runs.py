import json

import pytest

from tests.api.story import RUN

EVERY = "/dags/~/dagRuns"
DAY = "/dags/broken/dagRuns/day_1"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "full day_3 day_2 day_1 open"),
        ({"state": ["success", "running"]}, "full open"),
        ({"order_by": "-logical_date"}, "open full day_1 day_2 day_3"),
        ({"order_by": ["dag_id", "-duration"]}, "open day_3 day_2 day_1 full"),
        ({"duration_gt": 10, "duration_lte": 20}, "day_2"),
        ({"logical_date_gte": "2026-02-27"}, "day_2 day_1"),
        ({"end_date_gte": "2026-06-01T00:00:00+02:00"}, "open"),
        ({"end_date_lte": "2026-06-01T00:00:00Z", "dag_id_pattern": "s"}, "full"),
        ({"conf_contains": '"size": 3'}, "full"),
        ({"conf_contains": "100% it's"}, "full"),
        ({"conf_contains": "1%s"}, ""),
        ({"tags": "money", "dag_version": 1}, "full"),
        ({"start_date": "2026-03-01T12:00:40Z", "end_date": "2026-06-01"}, "day_1"),
        ({"teams": "any"}, ""),
    ],
)
def test_the_list_is_filtered_and_ordered(told, query, expected):
    assert told.column(EVERY, "dag_run_id", **query) == expected.split()


@pytest.mark.parametrize(
    "order", ["id", "-run_after", "logical_date", "-logical_date", "-duration", "state"]
)
def test_cursors_visit_every_run_once_in_both_directions(told, order):
    pages = [told.get(EVERY, cursor="", limit=2, order_by=order)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(told.get(EVERY, cursor=cursor, limit=2, order_by=order))
    back = [pages[-1]]
    while cursor := back[0]["previous_cursor"]:
        back.insert(0, told.get(EVERY, cursor=cursor, limit=2, order_by=order))

    expected = told.column(EVERY, "dag_run_id", order_by=order)
    for walk in (pages, back):
        assert [run["dag_run_id"] for page in walk for run in page["dag_runs"]] == expected
    assert {page["total_entries"] for page in pages} == {5}


def test_the_batch_form_takes_the_same_filters(told):
    body = {"dag_ids": ["broken"], "states": ["failed"], "order_by": "-id", "page_limit": 1}

    page = told.send("POST", f"{EVERY}/list", body)

    assert (page["dag_runs"], page["total_entries"]) == ([told.get(DAY)], 3)
    assert told.status("POST", f"{EVERY}/list", {"colour": "red"}) == 422


def test_durations_are_summed_up(told):
    assert told.get(f"/ui{DAY}/stats")["duration"] == {
        "mean": 20,
        "mode": None,
        "p50": 20,
        "p90": 28,
        "p95": 29,
        "p99": 29.8,
    }


def test_waiting_ends_with_the_results(told):
    def last(**query):
        return json.loads(told.request("GET", f"{RUN}/wait", interval=1, **query).text)

    assert last() == {"state": "success", "results": {"list": [1, 2, 3]}}
    assert last(result="each")["results"] == {"each": [0, 10, 20]}
    assert told.status("GET", f"{RUN}/wait", interval=1, result="again.body") == 409


def test_deadlines_are_listed_with_their_alerts(told):
    (deadline,) = told.get("/ui/dags/~/dagRuns/~/deadlines", missed=True)["deadlines"]

    assert told.column("/ui/dags/asking/deadlineAlerts", "id") == [deadline["alert_id"]]
    logs = f"callbacks/{deadline['callback_id']}/logs"
    assert told.status("GET", f"/ui/dags/asking/dagRuns/open/{logs}") == 200
    assert told.status("GET", f"/ui{RUN}/{logs}") == 404


def test_a_run_is_triggered_once(busy):
    body = {
        "logical_date": "2026-01-01T01:00:00+01:00",
        "dag_run_id": "new",
        "conf": {"size": 1},
        "note": "<é>",
    }

    run = busy.send("POST", "/dags/sales/dagRuns", body)

    assert (run["logical_date"], run["note"]) == ("2026-01-01T00:00:00Z", "<é>")
    assert (run["triggered_by"], run["triggering_user_name"]) == ("rest_api", "admin")
    assert busy.rig.agent.starts()[-1].work.startup.ti.run_id == "new"
    assert busy.status("POST", "/dags/sales/dagRuns", body) == 409


@pytest.mark.parametrize(
    ("dag_id", "body", "status"),
    [
        ("nope", {}, 404),
        ("broken", {}, 400),
        ("sales", {"conf": {"size": "big"}}, 400),
        ("sales", {"dag_run_id": "../up"}, 400),
        ("sales", {"bundle_version": "abc"}, 404),
        ("sales", {"data_interval_start": "2026-01-01T00:00:00Z"}, 422),
        ("sales", {"unknown": 1}, 422),
    ],
)
def test_a_bad_trigger_is_refused(told, dag_id, body, status):
    assert told.status("POST", f"/dags/{dag_id}/dagRuns", {"logical_date": None} | body) == status


def test_a_run_is_marked_and_annotated(busy):
    run = busy.send("PATCH", DAY, {"state": "success", "note": "x"}, update_mask="note")
    assert (run["state"], run["note"]) == ("failed", "x")

    run = busy.send("PATCH", DAY, {"state": "success", "note": ""})

    assert (run["state"], run["note"]) == ("success", None)


def test_clearing_is_a_dry_run_unless_it_is_told_otherwise(busy):
    preview = busy.send("POST", f"{DAY}/clear", {"only_failed": True})
    assert [each["task_id"] for each in preview["task_instances"]] == ["after", "divide"]
    assert busy.get(DAY)["state"] == "failed"
    assert busy.column("/eventLogs", "event", owner="admin") == []

    run = busy.send("POST", f"{DAY}/clear", {"dry_run": False, "note": "again"})

    assert (run["state"], run["note"]) == ("queued", "again")


def test_several_runs_are_cleared_marked_and_deleted_at_once(busy):
    named = [{"dag_id": "broken", "dag_run_id": f"day_{n}"} for n in (1, 2, 3)]
    busy.send("POST", "/dags/~/clearDagRuns", {"dry_run": False, "dag_runs": named[:1]})
    actions = [
        {"action": "update", "entities": [named[1] | {"state": "success"}]},
        {"action": "delete", "entities": [named[2], {"dag_id": "asking", "dag_run_id": "open"}]},
    ]

    outcome = busy.send("PATCH", EVERY, {"actions": actions})

    assert outcome["delete"]["success"] == ["broken.day_3"]
    assert [error["status_code"] for error in outcome["delete"]["errors"]] == [409]
    assert busy.column("/dags/broken/dagRuns", "state") == ["success", "queued"]
    assert busy.status("DELETE", DAY) == 204


def test_a_runs_partition_is_forgotten(busy):
    run = busy.rig.run("full")
    run.partition_key, run.partition_date = "eu", run.run_after
    with busy.rig.store.transaction() as tx:
        tx.save(run)
    body = {"partition_date_start": "2026-03-01T00:00:00", "dry_run": False}

    assert busy.send("POST", "/dags/sales/clearPartitions", body)["dag_runs_cleared"] == 1
    assert busy.get(RUN)["partition_key"] is None
