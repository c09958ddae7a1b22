"""Requests that are made of Airflow and of Dexaflow alike, in this order."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from tests.support.waiting import eventually

DAGS = Path(__file__).with_name("dags")
ANSWERS = Path(__file__).with_name("answers.json")
ENVIRON = {"AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True"}
DAG_COUNT = 7

RUN = "/dags/orders/dagRuns/first"
TASKS = f"{RUN}/taskInstances"
BAD = "/dags/failing/dagRuns/first"


class Send(NamedTuple):
    method: str
    path: str
    body: Any = None


class Await(NamedTuple):
    run: str


def _trigger(dag_id, run_id, day, **more):
    body = {"dag_run_id": run_id, "logical_date": f"2024-02-0{day}T00:00:00Z", **more}
    return Send("POST", f"/dags/{dag_id}/dagRuns", body)


def _bulk(path, action, *entities, **more):
    return Send("PATCH", path, {"actions": [{"action": action, "entities": entities, **more}]})


# A path alone is a GET.
STEPS = (
    *("/dags", "/dags?tags=shop&order_by=-dag_id", "/dags?dag_id_pattern=cron|delta&limit=1"),
    *("/dags?tags=shop&tags=money&tags_match_mode=all", "/dags?owners=ana", "/dags?order_by=size"),
    *("/dags/orders", "/dags/absent", "/dags/orders/details", "/dags/by_cron_interval/details"),
    *("/dags/orders/tasks", "/dags/failing/tasks/quit", "/dags/orders/tasks/absent", "/dagTags"),
    *("/dags/orders/dagVersions", "/dags/orders/dagVersions/9", "/dagSources/orders"),
    *("/importErrors", "/dagWarnings", "/dags?limit=-1", "/version"),
    _trigger("orders", "first", 1, conf={"size": 2}, note="by hand"),
    _trigger("orders", "first", 2),
    _trigger("orders", "same_date", 1),
    _trigger("orders", "bad_conf", 3, conf={"size": "many"}),
    _trigger("absent", "first", 1),
    _trigger("failing", "first", 1),
    TASKS + "?order_by=map_index&task_id=extract",
    Send("PATCH", "/dags/orders", {"is_paused": False}),
    Send("PATCH", "/dags?dag_id_pattern=failing", {"is_paused": False}),
    Await(RUN),
    Await(BAD),
    *(RUN, BAD, "/dags/~/dagRuns?order_by=dag_id", "/dags/~/dagRuns?state=failed"),
    *("/dags/orders/dagRuns?logical_date_gt=2024-02-01T00:00:00Z", "/dags/orders/dagRuns/absent"),
    Send("POST", "/dags/~/dagRuns/list", {"dag_ids": ["failing"], "states": ["failed"]}),
    *(f"{TASKS}/extract", f"{TASKS}/count/listMapped", f"{TASKS}/count/1", f"{TASKS}/count/7"),
    *(f"{TASKS}/publish.flaky/tries", f"{TASKS}/publish.flaky/tries/1", f"{TASKS}/publish.done"),
    *(f"{BAD}/taskInstances/quit", f"{BAD}/taskInstances/after", f"{TASKS}/extract/links"),
    *(f"{TASKS}?map_index=1", f"{TASKS}?try_number=2", f"{TASKS}/extract/dependencies"),
    "/dags/~/dagRuns/~/taskInstances?state=upstream_failed",
    *(f"{TASKS}/~/xcomEntries", f"{TASKS}/count/xcomEntries/return_value?map_index=1"),
    f"{TASKS}/extract/xcomEntries/return_value?stringify=true",
    Send("POST", f"{TASKS}/extract/xcomEntries", {"key": "added", "value": {"a": [1]}}),
    Send("POST", f"{TASKS}/extract/xcomEntries", {"key": "added", "value": 2}),
    Send("PATCH", f"{TASKS}/extract/xcomEntries/added", {"value": "two"}),
    Send("DELETE", f"{TASKS}/extract/xcomEntries/added"),
    *("/assets", "/assets/1", "/assets/events", "/assets/aliases", f"{RUN}/upstreamAssetEvents"),
    *("/dags/report/assets/queuedEvents", "/dagStats?dag_ids=orders&dag_ids=failing"),
    *("/ui/structure/structure_data?dag_id=orders", "/ui/grid/structure/orders"),
    *("/ui/grid/runs/orders", "/ui/dashboard/dag_stats", "/ui/dags/orders/latest_run"),
    *("/ui/dags?dag_id_pattern=failing", "/ui/next_run_assets/report", "/ui/calendar/failing"),
    Send("POST", f"{BAD}/clear", {"dry_run": True, "only_failed": True}),
    Send("POST", "/dags/orders/clearTaskInstances", {"task_ids": [["count", 1]]}),
    Send("PATCH", f"{BAD}/taskInstances/quit/dry_run", {"new_state": "success"}),
    Send("PATCH", f"{TASKS}/extract", {"note": "looked at"}),
    Send("PATCH", RUN, {"note": "fine"}),
    Send("PATCH", "/dags/failing", {"is_paused": True}),
    Send("POST", f"{BAD}/clear", {"dry_run": False}),
    f"{BAD}/taskInstances/quit",
    Send("PATCH", f"{BAD}/taskInstances/quit", {"new_state": "skipped"}),
    Send("PATCH", BAD, {"state": "failed"}),
    f"{BAD}/taskInstances/after",
    Send("DELETE", BAD),
    Send("DELETE", BAD),
    Send("POST", "/backfills/dry_run", {
        "dag_id": "at_midnight",
        "from_date": "2024-01-01T00:00:00Z",
        "to_date": "2024-01-02T00:00:00Z",
    }),
    Send("POST", "/variables", {"key": "region", "value": "north", "description": "Where"}),
    Send("POST", "/variables", {"key": "region", "value": "south"}),
    Send("POST", "/variables", {"key": "api_token", "value": "s3cret"}),
    Send("PATCH", "/variables/region", {"key": "region", "value": "east"}),
    _bulk("/variables", "create", {"key": "region", "value": "x"}, action_on_existence="skip"),
    _bulk("/variables", "delete", "absent"),
    *("/variables?order_by=key", "/variables/absent"),
    Send("POST", "/connections", {
        "connection_id": "crm",
        "conn_type": "http",
        "password": "s3cret",
        "extra": '{"token": "t0ken", "region": "north"}',
    }),
    Send("POST", "/connections", {"connection_id": "no spaces", "conn_type": "http"}),
    "/connections?connection_id_pattern=crm",
    Send("POST", "/pools", {"name": "gate", "slots": 3}),
    Send("PATCH", "/pools/gate?update_mask=slots", {"slots": 4}),
    Send("DELETE", "/pools/default_pool"),
    "/pools?order_by=name",
    Send("POST", "/dags/orders/favorite"),
    Send("POST", "/dags/orders/favorite"),
    "/dags?is_favorite=true",
    Send("DELETE", "/dags/absent"),
)  # fmt: skip


def answers_of(http, wait=eventually):
    """By request. Of a refusal only the status is kept, since each has its own words."""
    wait(lambda: http.get("/api/v2/dags").json()["total_entries"] == DAG_COUNT)
    # Airflow has paused them all, where Lite pauses only those with a schedule.
    http.patch("/api/v2/dags?dag_id_pattern=~", json={"is_paused": True}).raise_for_status()
    answers = {}
    for number, step in enumerate(STEPS):
        if isinstance(step, Await):
            wait(lambda step=step: http.get(_url(step.run)).json()["end_date"])
            continue
        method, path, body = Send("GET", step) if isinstance(step, str) else step
        response = http.request(method, _url(path), json=body)
        content = response.json() if response.is_success and response.content else None
        answers[f"{number}. {method} {path}"] = [response.status_code, _timeless(content)]
    return answers


def _url(path):
    return path if path.startswith("/ui/") else f"/api/v2{path}"


def _timeless(value, key=""):
    """Without ids, and without times other than those that the scenario gives."""
    if isinstance(value, dict):
        return {name: _timeless(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_timeless(item, key) for item in value]
    if isinstance(value, str) and re.match(r"(?!2024)\d{4}-\d\d-\d\dT", value):
        return "TIME"
    if isinstance(value, str) and re.fullmatch(r"[0-9a-f-]{36}", value):
        return "ID"
    is_local = key.endswith("duration") or key in ("pid", "hostname", "unixname", "file_token")
    return key.upper() if is_local and value else value
