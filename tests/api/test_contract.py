"""Every operation and every query parameter of Airflow's OpenAPI files."""

import re

import pytest

from dexaflow.model.opaque import pack
from tests.support.contract import promises, schemas, shape_of

NAMES = {
    "dag_id": "sales",
    "dag_run_id": "full",
    "run_id": "full",
    "task_id": "each",
    "group_id": "again",
    "bundle_name": "project",
}
PLAIN_VALUES = {"date-time": "2026-03-01T12:00:00Z", "date": "2026-03-01", "uuid": "0" * 32}
ODD_TEXT = 'it\'s "100%" \\ _ \0 é|=数'


def test_every_operation_is_served(api):
    served = {(route.operation.method, shape_of(route.path)) for route in api.client.app.routes}

    assert [f"{p.method} {p.path}" for p in promises() if p.shape not in served] == []


def test_no_operation_is_declared_twice(api):
    served = [(route.operation.method, shape_of(route.path)) for route in api.client.app.routes]

    assert len(served) == len(set(served))


def _example(name, schema):
    """A value of the right type, and for text an awkward one."""
    if "$ref" in schema:
        return _example(name, schemas()[schema["$ref"].rpartition("/")[2]])
    if "default" in schema:
        return schema["default"]
    if inner := schema.get("items") or next(iter(schema.get("anyOf", ())), None):
        return _example(name, inner)
    if name in ("state", "dag_run_state", "run_type"):
        return "manual" if name == "run_type" else "success"
    if "enum" in schema:
        return schema["enum"][0]
    by_type = {"integer": 1, "number": 1.5, "boolean": True, "string": ODD_TEXT}
    return PLAIN_VALUES.get(schema.get("format")) or by_type[schema["type"]]


def _lists():
    for promise in promises():
        path = re.sub(r"{(\w+)}", lambda match: NAMES.get(match[1], match[0]), promise.path)
        if promise.method == "GET" and "limit" in promise.query_names and "{" not in path:
            yield path.removeprefix("/api/v2"), promise


# These are refused alone, or always, with a message that says so.
REFUSED = {
    *("executor", "region_index", "iteration", "loop_id", "task_group_id", "cursor"),
    *("partition_date_gte", "partition_date_lte"),
}


def test_every_filter_and_order_of_every_list_runs(told):
    faults = []
    for path, promise in _lists():
        if told.status("GET", path) in (403, 404, 422):
            continue
        for parameter in promise.operation["parameters"]:
            name, schema = parameter["name"], parameter["schema"]
            if parameter["in"] != "query" or name in REFUSED:
                continue
            values = [_example(name, schema)]
            if name == "order_by":
                listed = re.search(r"attributes: `(.*)`", parameter.get("description", ""))
                values = [f"-{order}" for order in listed[1].split(", ")] if listed else values
            for value in values:
                url = path if path.startswith("/ui") else f"/api/v2{path}"
                response = told.client.get(url, params={name: value})
                if response.status_code not in (200, 404):
                    faults.append(f"{path}?{name}={value}: {response.text}")

    assert faults == []


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ({"dag_id_patern": "x"}, 400, "Did you mean 'dag_id_pattern'?"),
        ({"order_by": "colour"}, 400, "Cannot order by 'colour'"),
        ({"executor": "Celery"}, 400, "executors"),
        ({"region_index": 1}, 400, "needs a region_id"),
        ({"cursor": "nonsense"}, 400, "The cursor is not from this list"),
        ({"cursor": pack([2**70, "0" * 32])}, 400, "The cursor is not from this list"),
        ({"limit": -1}, 422, "greater than or equal to 0"),
        ({"map_index": 2**70}, 422, "less than"),
        ({"state": "happy"}, 422, "state"),
        ({"start_date_gte": "0001-01-01T00:00:00+05:00"}, 422, "out of range"),
    ],
)
def test_what_cannot_be_honoured_is_refused(told, query, status, words):
    response = told.request("GET", "/dags/~/dagRuns/~/taskInstances", **query)

    assert (response.status_code, words in response.text) == (status, True)


@pytest.mark.parametrize(
    "conf",
    [
        '{"a": "\\ud800"}',
        '{"a": NaN}',
        '{"a": 1' + "0" * 30 + "}",
        '{"a": ' + "[" * 200 + "]" * 200 + "}",
        '{"a": ' + "[" * 100_000,
        '{"a": [{"__classname__": "os.system"}]}',
    ],
    ids=["surrogate", "nan", "huge number", "deep", "endless", "object"],
)
def test_json_that_could_not_reach_a_task_as_it_is_gets_a_refusal(told, conf):
    response = told.client.post(
        "/api/v2/dags/sales/dagRuns",
        content=f'{{"logical_date": null, "conf": {conf}}}',
        headers={"Content-Type": "application/json"},
    )

    assert response.status_code == 422


def test_a_body_past_the_limit_is_refused(api):
    response = api.request("POST", "/dags/x/dagRuns", {"note": "x" * (17 << 20)})

    assert response.status_code == 413
    assert "16,777,216 bytes" in response.json()["detail"]


def test_a_failing_store_is_a_503_that_names_it(busy):
    busy.rig.unreliable.next_commit = "fails"

    response = busy.request("PATCH", "/dags/sales", {"is_paused": True})

    assert (response.status_code, response.json()) == (503, {"detail": "The disk is full."})
    assert busy.get("/dags/sales")["is_paused"] is False
