"""Variables, Connections, pools and upkeep, on both databases and against Airflow's schemas."""

import json
from concurrent.futures import Future
from uuid import uuid4

import pytest
from msgspec import Raw, msgpack

from dexaflow.model.access import Role
from dexaflow.model.inventory import Providers
from dexaflow.model.protocol import Returned
from tests.support.api import serving

EXTRA = {"region": "north", "vault": "pr0vider", "auth": [{"token": "t0ken", "user": "ann"}]}
CRM = {"connection_id": "crm", "conn_type": "http", "password": "pw", "extra": json.dumps(EXTRA)}


@pytest.fixture
def api(store, tmp_path):
    with serving(store, tmp_path) as api:
        yield api


def with_secret_fields(api, *names):
    answer = Future()
    told = msgpack.encode(Providers(secret_fields=frozenset(names)))
    answer.set_result(Returned(uuid4(), Raw(told)))
    api.services.scheduler.ask = lambda codebase, job: answer


def test_a_masked_connection_is_edited_without_losing_a_secret(api):
    with_secret_fields(api, "vault")
    shown = api.send("POST", "/connections", CRM)
    extra = json.loads(shown["extra"])
    assert extra == {"region": "north", "vault": "***", "auth": [{"token": "***", "user": "ann"}]}

    api.send("PATCH", "/connections/crm", shown | {"extra": json.dumps(extra | {"region": "east"})})
    assert api.send("POST", "/admin/rotate-key") == {"secrets": 2}

    (stored,) = api.send("POST", "/admin/reveal/connections")
    assert (stored["password"], json.loads(stored["extra"])) == ("pw", EXTRA | {"region": "east"})
    assert "reveal_secrets" in api.column("/eventLogs", "event")


def test_all_of_an_extra_is_masked_while_the_providers_are_unknown(api):
    assert "pr0vider" not in api.send("POST", "/connections", CRM)["extra"]


def test_a_mask_is_plain_text_in_a_variable_that_has_no_secret(api):
    api.send("POST", "/variables", {"key": "rating", "value": "**"})
    assert (
        api.send("PATCH", "/variables/rating", {"key": "rating", "value": "***"})["value"] == "***"
    )
    assert api.send("POST", "/admin/reveal/variables")[0]["value"] == "***"


def test_an_imported_runs_xcoms_stay_out_of_the_audit_log(api):
    api.rig.register()
    instance = {"task_id": "gone", "state": "success", "xcoms": {"note": "c0nfidential"}}
    run = {"dag_id": "sales", "dag_run_id": "old", "state": "success", "run_type": "manual"}
    run |= {"run_after": "2020-01-01T00:00:00Z", "instances": [instance]}
    api.send("POST", "/admin/import/run", run)
    assert api.status("POST", "/admin/import/run", run) == 409
    assert api.column("/dags/sales/dagRuns/old/taskInstances", "state") == ["success"]
    assert "c0nfidential" not in json.dumps(api.get("/eventLogs"))


def test_only_an_admin_gets_at_what_is_masked(api):
    api.act_as(Role.DEPLOYER)
    for path in ("reveal/variables", "rotate-key", "clean", "import/run"):
        assert api.status("POST", f"/admin/{path}", {}) == 403
    api.act_as(Role.VIEWER)
    assert [api.status("GET", path) for path in ("/variables", "/connections")] == [403, 403]
    assert api.column("/pools", "name") == ["default_pool"]
    assert 'dexaflow_pool_size{pool="default_pool"} 128' in api.client.get("/metrics").text
