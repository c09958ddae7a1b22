"""The requests that people and scripts make all day."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.figures import Figure, timed
from benchmarks.systems import Server
from benchmarks.workloads import wait_until_ended
from dexaflow.client import Client

REQUESTS_PER_REPEAT = 20


def reads(server: Server, repeats: int) -> Iterator[Figure]:
    api = server.api
    run = wait_until_ended(api, api.trigger("etl"))
    instances = f"/dags/etl/dagRuns/{run.run_id}/taskInstances"
    paths = {
        "the Dag list": "/dags",
        "a Dag's runs": "/dags/etl/dagRuns",
        "a run's task instances": instances,
        "a log": f"{instances}/extract/logs/1",
    }

    # The standard library's client, since the driver's own takes a millisecond a request.
    client = Client(api.login.url, api.http.headers["Authorization"].removeprefix("Bearer "))

    def milliseconds(path: str) -> float:
        start = time.perf_counter()
        client.get(f"/api/v2{path}")
        return 1000 * (time.perf_counter() - start)

    for title, path in paths.items():
        requests = REQUESTS_PER_REPEAT * repeats
        yield timed(f"Reading {title}", partial(milliseconds, path), requests, unit="ms")
