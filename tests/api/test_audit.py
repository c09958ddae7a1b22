import json

from tests.api.story import TASKS
from tests.support.api import serving


def test_the_starts_and_ends_of_tries_are_events(told):
    query = {"dag_id": "broken", "run_id": "day_2"}

    started, ended = told.get("/eventLogs", **query)["event_logs"]

    assert (started["event"], ended["event"], ended["task_id"]) == ("running", "failed", "divide")
    assert told.get(f"/eventLogs/{ended['event_log_id']}") == ended
    assert told.column("/eventLogs", "event", after=started["when"], **query) == ["failed"]
    assert told.column("/eventLogs", "try_number", task_id="check.flaky", event="running") == [1, 2]
    assert told.status("GET", "/eventLogs/-1") == 404


def test_events_are_paged_by_cursor(told):
    first = told.get("/eventLogs", cursor="", limit=3, order_by="-when")
    second = told.get("/eventLogs", cursor=first["next_cursor"], limit=3, order_by="-when")

    assert (
        first["event_logs"] + second["event_logs"]
        == told.get("/eventLogs", limit=6, order_by="-when")["event_logs"]
    )


def test_a_change_is_recorded_with_its_secrets_masked(busy):
    conf = {"db": {"apiKey": "hunter2", "host": "here"}}
    busy.send(
        "POST", "/dags/sales/dagRuns", {"logical_date": None, "dag_run_id": "r", "conf": conf}
    )

    (entry,) = busy.get("/eventLogs", owner="admin")["event_logs"]

    assert (entry["event"], entry["dag_id"], entry["run_id"]) == ("trigger_dag_run", "sales", "r")
    assert json.loads(entry["extra"])["conf"] == {"db": {"apiKey": "***", "host": "here"}}
    assert busy.get(f"/eventLogs/{entry['event_log_id']}") == entry


def test_a_change_to_a_try_is_found_by_that_try_and_a_refused_one_is_not_recorded(busy):
    (noted,) = busy.send("PATCH", f"{TASKS}/list", {"note": "x"})["task_instances"]
    assert busy.status("PATCH", f"{TASKS}/list", {"new_state": "success"}) == 409

    found = busy.column("/eventLogs", "event", task_instance_id=noted["id"])

    assert found == ["running", "success", "patch_task_instance"]


def test_a_password_is_masked_even_where_masking_is_switched_off(api, tmp_path):
    settings = {"hide_sensitive_var_conn_fields": False}
    with serving(api.rig.store, tmp_path, settings=settings) as api:
        login = {"username": "ana", "password": "hunter22"}
        api.send("POST", "/auth/users", login | {"role": "viewer"})
        api.send("POST", "/auth/token", login)

        assert api.column("/eventLogs", "event") == ["create_user", "create_token"]
        assert "hunter22" not in str(api.get("/eventLogs"))
