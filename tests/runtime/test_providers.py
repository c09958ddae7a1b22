"""Real providers, unmodified, against real servers, through the whole product."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec import json, msgpack

from dexaflow.model.commands import TriggerRun
from dexaflow.model.data import XCom
from dexaflow.model.states import RunState, TriggeredBy
from dexaflow.scheduler.standalone import standalone
from dexaflow.workspace import find_project

DAG = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.http.sensors.http import HttpSensor
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.sdk import DAG, task

with DAG("providers"):
    ready = HttpSensor(
        task_id="ready", http_conn_id="api", endpoint="ready", deferrable=True, poke_interval=0.05
    )
    price = HttpOperator(task_id="price", http_conn_id="api", endpoint="price", method="GET")
    store = SQLExecuteQueryOperator(
        task_id="store",
        conn_id="db",
        sql="create table prices as select {{ ti.xcom_pull('price') }} as price",
    )

    @task
    def doubled():
        return PostgresHook("db").get_first("select price * 2 from prices")[0]

    ready >> price >> store >> doubled()
"""


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["User-Agent"]))
        is_early = self.path == "/ready" and len(self.server.asked) < 3
        self.send_response(404 if is_early else 200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"21")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def test_http_and_postgresql_operators_hooks_and_a_deferred_sensor(
    tmp_path, monkeypatch, postgres, api
):
    address = {"conn_type": "http", "host": "127.0.0.1", "port": api.server_port}
    monkeypatch.setenv("AIRFLOW_CONN_API", json.encode(address).decode())
    monkeypatch.setenv("AIRFLOW_CONN_DB", postgres.create_database())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (file := tmp_path / "providers.py").write_text(DAG)
    (record := tmp_path / "record").mkdir()
    async with standalone(find_project(file), record, print) as local:
        await local.load(None)
        trigger = TriggerRun(dag_id="providers", triggered_by=TriggeredBy.CLI)
        stored = await local.run(trigger)
        with local.store.transaction() as transaction:
            values = [msgpack.decode(xcom.value) for xcom in transaction.all(XCom)]
    assert stored.run.state is RunState.SUCCESS
    assert 42 in values
    assert any("aiohttp" in client for path, client in api.asked if path == "/ready")
