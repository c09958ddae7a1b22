"""Calls the flows as functions."""

import json
import time

from calling import serve
from flows import FLOWS
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from sizes import CHAIN, DEPTH, MAP, WIDTH

TASKS = {"etl": 3, "chain": CHAIN, "fan_out": MAP + 2, "layers": DEPTH * WIDTH}
PAGE = 200


def call(name):
    state = FLOWS[name](return_state=True)
    if not state.is_completed():
        raise RuntimeError(f"A run of {name} ended as {state}.")
    return (name, state.state_details.flow_run_id), json.loads(state.message)


def count_tasks(run):
    """Prefect records tasks in the background, some seconds after they ran."""
    name, run_id = run
    with get_client(sync_client=True) as client:
        while (count := completed(client, run_id)) < TASKS[name]:
            time.sleep(0.25)
    return count


def completed(client, run_id):
    of_run = FlowRunFilter(id={"any_": [run_id]})
    tasks = []
    while page := client.read_task_runs(flow_run_filter=of_run, limit=PAGE, offset=len(tasks)):
        tasks += page
    return sum(each.state.is_completed() for each in tasks)


serve(call, count_tasks)
