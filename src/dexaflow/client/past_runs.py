"""What a run was given, and what its tasks have left, for running one of them again elsewhere."""

from collections.abc import Iterator

import msgspec

from dexaflow.client.rest import Client
from dexaflow.model.task_test import PastXCom, RunContext

_RUN = "/api/v2/dags/{}/dagRuns/{}"
_XCOMS = _RUN + "/taskInstances/{}/xcomEntries"


def read_past_run(client: Client, dag_id: str, run_id: str, task_id: str) -> RunContext:
    """With the XComs of all the tasks that lead up to this one."""
    run = msgspec.convert(client.get(_RUN, dag_id, run_id), RunContext)
    earlier = _upstream_of(client, dag_id, task_id)
    return msgspec.structs.replace(run, xcoms=tuple(_xcoms(client, dag_id, run_id, earlier)))


def _upstream_of(client: Client, dag_id: str, task_id: str) -> set[str]:
    tasks = client.get("/api/v2/dags/{}/tasks", dag_id)["tasks"]
    found = {task_id}
    while more := {
        task["task_id"] for task in tasks if found.intersection(task["downstream_task_ids"] or ())
    }.difference(found):
        found |= more
    return found - {task_id}


def _xcoms(client: Client, dag_id: str, run_id: str, task_ids: set[str]) -> Iterator[PastXCom]:
    for entry in client.each("xcom_entries", _XCOMS, dag_id, run_id, "~"):
        if entry["task_id"] in task_ids:
            place = {name: entry[name] for name in ("region_id", "region_index") if name in entry}
            parts = dag_id, run_id, entry["task_id"], entry["key"]
            full = client.get(
                _XCOMS + "/{}", *parts, **(place or {"map_index": entry["map_index"]})
            )
            yield msgspec.convert(full, PastXCom)
