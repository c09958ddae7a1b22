"""Reading runs, and waiting for one."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, tzinfo
from itertools import groupby
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from dexaflow.api.call import Call
from dexaflow.api.finding import DAG, EVERY, RUN, find_run, find_version
from dexaflow.api.queries import parse_batch
from dexaflow.api.routing import NDJSON, Routes, in_thread
from dexaflow.api.views import Json, cursor_collection
from dexaflow.api.views.runs import light_run_view, run_view, run_views
from dexaflow.model.access import Role
from dexaflow.model.commands import ExplainRun
from dexaflow.model.data import RETURN_KEY
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import Run, RunKey, TaskSelector
from dexaflow.model.timetable import Timetable, time_part, time_zone
from dexaflow.store.browse.instances import results
from dexaflow.store.browse.runs import RUNS, latest

routes = Routes()

_SHORTEST_INTERVAL = 0.01


@routes.get(DAG + "/dagRuns", Role.VIEWER)
def get_dag_runs(call: Call, dag_id: str) -> Json:
    timetable = None if dag_id == EVERY else find_version(call, dag_id).spec.timetable
    by_partition = call.request.query_params.keys() & {"partition_date_gte", "partition_date_lte"}
    if by_partition and not (timetable and timetable.partitioned):
        raise UserError(f"{by_partition.pop()} needs one Dag, whose schedule is partitioned.")
    page = call.page(
        RUNS, dag_id=timetable and dag_id, zone=timetable and partition_zone(timetable)
    )
    return cursor_collection("dag_runs", run_views(call, page.items), page)


@routes.post(DAG + "/dagRuns/list", Role.VIEWER)
def get_list_dag_runs_batch(call: Call, dag_id: Literal["~"], body: dict[str, Any]) -> Json:
    body = {"state" if name == "states" else name: value for name, value in body.items()}
    page = RUNS.page(call.tx, parse_batch(RUNS, body, zone=UTC))
    return cursor_collection("dag_runs", run_views(call, page.items), page)


@routes.get(RUN, Role.VIEWER)
def get_dag_run(call: Call, dag_id: str, dag_run_id: str) -> Json:
    return run_view(call, find_run(call, dag_id, dag_run_id))


@routes.get(RUN + "/waits", Role.VIEWER)
async def get_waits(call: Call, dag_id: str, dag_run_id: str, task_id: str | None = None) -> Json:
    """Our own: what each unfinished task instance waits for."""
    question = ExplainRun(RunKey(dag_id, dag_run_id), TaskSelector(task_id) if task_id else None)
    waits = await in_thread(call, lambda: call.ask(question), waits=True)
    return {
        "waits": [
            {
                "task_id": task.task_id,
                "map_index": task.map_index,
                "loop_iteration": {"iteration": task.iteration} if task.iteration else None,
                "state": state.public,
                "name": cause,
                "reason": reason,
            }
            for task, state, cause, reason in map(msgspec.structs.astuple, waits)
        ]
    }


@routes.get(RUN + "/wait", Role.VIEWER)
async def wait_dag_run_until_finished(
    call: Call,
    dag_id: str,
    dag_run_id: str,
    interval: Annotated[float, Query(gt=0, le=86_400)],
    result: Annotated[list[str] | None, Query(max_length=500)] = None,
) -> Response:
    """A line of JSON at each interval, the last with the run's results."""

    def look() -> Json:
        run = find_run(call, dag_id, dag_run_id)
        spec = call.version(run.version_id).spec
        if looped := [task_id for task_id in result or () if spec.loop_of(task_id)]:
            raise ConflictError(f"Task {looped[0]!r} is in a loop, and so has no single result.")
        found = _results(call, run, result) if run.state.finished else None
        return {"state": run.state} | ({"results": found} if found else {})

    async def lines(status: Json) -> AsyncIterator[bytes]:
        yield msgspec.json.encode(status) + b"\n"
        while not status["state"].finished:
            await asyncio.sleep(max(interval, _SHORTEST_INTERVAL))
            try:
                status = await in_thread(call, look)
            except NotFoundError:
                return
            yield msgspec.json.encode(status) + b"\n"

    return StreamingResponse(lines(await in_thread(call, look)), media_type=NDJSON)


@routes.get("/ui/dags/{dag_id}/latest_run", Role.VIEWER)
def get_latest_run_info(call: Call, dag_id: str) -> Json | None:
    if dag_id == EVERY:
        raise UserError("The latest run is that of one Dag, and this is `~`.")
    return next(map(light_run_view, latest(call.tx, [dag_id], 1)), None)


def partition_zone(timetable: Timetable) -> tzinfo:
    """The dates of partitions are read on the schedule's own clock."""
    return time_zone(getattr(time_part(timetable), "zone", "UTC"))


def _results(call: Call, run: Run, task_ids: list[str] | None) -> Json:
    found = {}
    pushed = results(call.tx, run.key, RETURN_KEY, task_ids)
    for task_id, group in groupby(pushed, lambda pair: pair[0].task_id):
        instances, values = zip(*group, strict=True)
        decoded = [msgspec.msgpack.decode(value) for value in values]
        found[task_id] = decoded if instances[0].map_index >= 0 else decoded[-1]
    return found
