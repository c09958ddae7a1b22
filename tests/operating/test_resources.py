import json

import pytest

from tests.support.waiting import eventually


def status(lite, method, path, body=None, **query):
    return lite.api.request(method, f"/api/v2/{path}", json=body, params=query).status_code


def bulk(lite, path, action, entities, **options):
    body = {"actions": [{"action": action, "entities": entities, **options}]}
    return lite.send("PATCH", path, body)[action]


def test_a_secret_variable_is_masked_and_survives_being_saved_back(lite):
    shown = lite.send("POST", "variables", {"key": "api_token", "value": "hunter22"})
    assert shown["value"] == "***"
    lite.send("PATCH", "variables/api_token", {"key": "api_token", "value": "***"})
    again = [{"key": "api_token", "value": "***"}]
    bulk(lite, "variables", "create", again, action_on_existence="overwrite")

    run = lite.trigger("reader")
    assert lite.finish(run) == "success"
    assert lite.get(f"{run}/taskInstances/check/xcomEntries/return_value")["value"] is True
    assert "hunter22" not in json.dumps(lite.get("eventLogs", limit=100))
    assert not [file for file in lite.home.rglob("store.db*") if b"hunter22" in file.read_bytes()]


def test_a_variable_is_changed_only_where_the_mask_says(lite):
    body = {"key": "a/b", "value": {"n": 1}, "description": "first"}
    assert lite.send("POST", "variables", body)["value"] == '{"n": 1}'
    changed = body | {"value": "other", "description": "second"}
    assert status(lite, "PATCH", "variables/a/b", changed, update_mask="description") == 200
    found = lite.get("variables", variable_key_prefix_pattern="a/b")["variables"]
    assert [(it["value"], it["description"]) for it in found] == [('{"n": 1}', "second")]


@pytest.mark.parametrize(
    ("path", "field", "more"),
    [
        ("variables", "key", {"value": "v"}),
        ("connections", "connection_id", {"conn_type": "http"}),
        ("pools", "name", {"slots": 1}),
    ],
)
def test_statuses_and_bulk_forms_are_airflows(lite, path, field, more):
    one, two = ({field: name, **more} for name in ("one", "two"))
    assert status(lite, "POST", path, one) == 201
    assert status(lite, "POST", path, one) == 409
    assert status(lite, "POST", path, two | {"team_name": "red"}) == 422

    refused = bulk(lite, path, "create", [two, one])
    assert (refused["success"], refused["errors"][0]["status_code"]) == ([], 409)
    assert bulk(lite, path, "create", [one, two], action_on_existence="skip")["success"] == ["two"]
    assert bulk(lite, path, "update", [one | {"description": "new"}])["success"] == ["one"]
    assert lite.get(f"{path}/one")["description"] == "new"
    assert bulk(lite, path, "delete", ["two", "three"])["errors"][0]["status_code"] == 404
    gone = bulk(lite, path, "delete", ["two", "three"], action_on_non_existence="skip")
    assert gone["success"] == ["two"]
    assert [status(lite, "DELETE", f"{path}/one") for _ in range(2)] == [204, 404]


def test_a_connection_shows_no_secret(lite):
    extra = json.dumps({"region": "north", "auth": {"token": "t0ps3cret"}})
    body = {"connection_id": "crm", "conn_type": "http", "password": "t0ps3cret", "extra": extra}
    shown = lite.send("POST", "connections", body)
    assert shown["password"] == "***"
    assert json.loads(shown["extra"]) == {"region": "north", "auth": {"token": "***"}}
    assert "t0ps3cret" not in json.dumps(lite.get("eventLogs", limit=100))
    assert status(lite, "PATCH", "connections/crm", body | {"extra": "[]"}) == 422
    assert status(lite, "PATCH", "connections/crm", body | {"connection_id": "erp"}) == 400


def test_a_connection_is_tested_by_its_own_hook(lite):
    folder = {"connection_id": "files", "conn_type": "fs", "extra": '{"path": "/"}'}
    lite.send("POST", "connections", folder)
    assert lite.send("POST", "connections/test", {"connection_id": "files"})["status"] is True
    missing = folder | {"extra": json.dumps({"path": str(lite.root / "absent")})}
    verdict = lite.send("POST", "connections/test", missing)
    assert verdict["status"] is False
    assert "absent" in verdict["message"]
    assert status(lite, "POST", "connections/test", {"connection_id": "nothing"}) == 404


def test_a_queued_test_can_save_the_connection(lite):
    body = {"connection_id": "queued", "conn_type": "fs", "extra": '{"path": "/"}'}
    queued = lite.send("POST", "connections/enqueue-test", body | {"commit_on_success": True})
    headers = {"Airflow-Connection-Test-Token": queued["token"]}

    def state():
        return lite.api.get("/api/v2/connections/enqueue-test", headers=headers).json()["state"]

    eventually(lambda: state() != "running")
    assert state() == "success"
    assert lite.get("connections/queued")["conn_type"] == "fs"


def test_default_connections_leave_those_that_exist(lite):
    lite.send("POST", "connections", {"connection_id": "fs_default", "conn_type": "mine"})
    lite.send("POST", "connections/defaults")
    assert lite.get("connections/postgres_default")["conn_type"] == "postgres"
    assert lite.get("connections/fs_default")["conn_type"] == "mine"
    made = lite.get("connections", connection_id_pattern="default", limit=100)["connections"]
    bulk(lite, "connections", "delete", [each["connection_id"] for each in made])


def test_a_pool_counts_the_slots_that_tasks_wait_for(lite):
    lite.send("POST", "pools", {"name": "gate", "slots": 0})
    run = lite.trigger("pooled")
    eventually(lambda: lite.get("pools/gate")["scheduled_slots"] == 2)
    lite.send("PATCH", "pools/gate", {"slots": -1})
    assert lite.finish(run) == "success"
    pool = lite.get("pools/gate")
    assert (pool["scheduled_slots"], pool["occupied_slots"], pool["open_slots"]) == (0, 0, -1)
    lite.send("DELETE", "pools/gate")
    assert status(lite, "DELETE", "pools/default_pool") == 400


def test_providers_forms_and_plugins_come_from_the_environment(lite):
    packages = {it["package_name"] for it in lite.get("providers")["providers"]}
    assert "apache-airflow-providers-standard" in packages
    forms = {it["connection_type"]: it for it in lite.api.get("/ui/connections/hook_meta").json()}
    assert "path" in forms["fs"]["extra_fields"]
    assert forms["fs"]["standard_fields"]["url_schema"]["hidden"]

    plugins = {it["name"]: it for it in lite.get("plugins")["plugins"]}
    assert [name.rpartition(".")[2] for name in plugins["shop"]["macros"]] == ["vat"]
    assert [view["name"] for view in plugins["shop"]["external_views"]] == ["Wiki"]
    assert plugins["dexaflow"]["external_views"][0]["name"] == "Editor"
    (error,) = lite.get("plugins/importErrors")["import_errors"]
    assert "no licence" in error["error"]


def test_jobs_and_config_describe_what_runs(lite):
    assert lite.get("jobs", is_alive=True, order_by="-start_date")["total_entries"] == 3
    assert lite.get("jobs", job_type="SchedulerJob")["total_entries"] == 1
    assert lite.get("jobs", start_date_lt="2020-01-01T00:00:00Z")["total_entries"] == 0
    path = "/api/v2/config/section/dag_processor/option/min_file_process_interval"
    text = lite.api.get(path, headers={"Accept": "text/plain"}).text
    assert text == "[dag_processor]\nmin_file_process_interval = 3600.0\n"
    assert status(lite, "GET", "config", section="celery") == 404
