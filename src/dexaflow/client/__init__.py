"""Talking to a control plane from outside: where it is, who we are there, and its REST API.

    client = connect(target)
    client.post("/api/v2/dags/{}/dagRuns", dag_id, body={"logical_date": None})
    for run in client.each("dag_runs", "/api/v2/dags/{}/dagRuns", dag_id, state="failed"): ...

Commands start on this, so it imports nothing that is slow.
"""

from dexaflow.client.connecting import connect, connect_if_running, connect_to_server
from dexaflow.client.rest import Client, LoginError, UnavailableError

__all__ = [
    "Client",
    "LoginError",
    "UnavailableError",
    "connect",
    "connect_if_running",
    "connect_to_server",
]
