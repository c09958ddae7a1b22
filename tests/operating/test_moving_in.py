"""From a stand-in for Airflow, which answers in the shapes of its REST API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.waiting import eventually

XCOMS = {("source", -1): ["x", "y", "z"], ("each", 0): "X", ("each", 1): "Y", ("each", 2): "Z"}


def run_of(day, state="success"):
    at = f"2024-01-0{day}T00:00:00Z"
    times = ("logical_date", "run_after", "data_interval_start", "data_interval_end", "start_date")
    names = {"dag_id": "daily", "dag_run_id": f"day{day}", "run_type": "scheduled"}
    return names | {"state": state, "end_date": at} | dict.fromkeys(times, at)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        login = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if login["password"] == "right":
            return self.answer(201, {"access_token": "token"})
        return self.answer(401, {"detail": "Invalid credentials"})

    def do_GET(self):
        url = urlsplit(self.path)
        query, parts = dict(parse_qsl(url.query)), unquote(url.path).split("/")
        if parts[-1] == "return_value":
            return self.answer(200, {"value": XCOMS[parts[-3], int(query["map_index"])]})
        key, items = self.server.collections[parts[-1]]
        page = items[int(query["offset"]) :][:2]
        return self.answer(200, {key: page, "total_entries": len(items)})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def airflow():
    places = [{"task_id": task_id, "map_index": index} for task_id, index in XCOMS]
    extra = '{"region": "north", "token": "***"}'
    crm = {"connection_id": "old_crm", "conn_type": "http", "password": "***", "extra": extra}
    variables = [{"key": "old_region", "value": "north"}, {"key": "old_token", "value": "***"}]
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.collections = {
            "pools": ("pools", [{"name": "old", "slots": 3, "include_deferred": False}]),
            "variables": ("variables", variables),
            "connections": ("connections", [crm]),
            "dags": ("dags", [{"dag_id": it, "is_paused": False} for it in ("daily", "absent")]),
            # The first day has been cleaned away there.
            "dagRuns": ("dag_runs", [run_of(2), run_of(3, "running")]),
            "taskInstances": (
                "task_instances",
                [place | {"state": "success", "try_number": 1} for place in places],
            ),
            "xcomEntries": ("xcom_entries", [place | {"key": "return_value"} for place in places]),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_history_is_copied_and_no_interval_runs_again(cli, lite, airflow):
    move = ("import", "airflow", airflow.url, "-u", "admin", "--password", "right")

    def runs():
        return {it["dag_run_id"]: it["state"] for it in lite.get("dags/daily/dagRuns")["dag_runs"]}

    planned = cli.json(*move, "--dry-run")
    assert (runs(), lite.get("dags/daily")["is_paused"]) == ({}, True)

    moved = cli.json(*move)
    assert moved == planned
    assert [moved["copied"][kind] for kind in ("runs", "task_instances", "xcoms")] == [1, 4, 4]
    named = [line.partition(":")[0] for line in moved["left"]]
    assert named == ["Variable old_token", "Connection old_crm", "Run daily day3", "Dag absent"]
    assert lite.get("pools/old")["slots"] == 3
    assert lite.get("variables/old_region")["value"] == "north"
    assert lite.get("connections/old_crm")["extra"] == '{"region": "north"}'
    only_new = {"day2": "success", "scheduled__2024-01-04T00:00:00+00:00": "success"}
    eventually(lambda: runs() == only_new)

    cli("connections", "set", "old_crm", "--password", "filled in")
    airflow.collections["dagRuns"][1][1]["state"] = "failed"
    assert cli.json(*move)["copied"]["runs"] == 1
    assert runs() == only_new | {"day3": "failed"}
    assert cli.json("connections", "get", "old_crm", "--reveal")["password"] == "filled in"

    cli("tasks", "clear", "daily", "each", "--run", "day2")
    assert lite.finish("dags/daily/dagRuns/day2") == "success"
    each = "dags/daily/dagRuns/day2/taskInstances/each"
    assert lite.get(f"{each}/2")["try_number"] == 2
    assert lite.get(f"{each}/xcomEntries/return_value", map_index=2)["value"] == "Z"

    assert cli.json("db", "clean", "--before", "2025-01-01", "--dry-run")["runs"] == 1
    assert cli.json("db", "clean", "--before", "2025-01-01")["runs"] == 1
    assert runs() == only_new


def test_a_wrong_password_is_named(cli, airflow):
    refused = cli("import", "airflow", airflow.url, "-u", "admin", "--password", "wrong", code=1)
    assert "refuses this username and password" in refused.stderr
