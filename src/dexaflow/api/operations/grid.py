"""The grid, the Gantt chart and loops."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from typing import Annotated, Any
from uuid import UUID

import msgspec
from fastapi import HTTPException, Query, Response

from dexaflow.api.call import Call
from dexaflow.api.finding import find_dag, find_run, find_version
from dexaflow.api.operations.versions import FocusInQuery
from dexaflow.api.routing import NDJSON, Routes
from dexaflow.api.views import Json
from dexaflow.api.views.graph import Graph, merge_nodes
from dexaflow.api.views.grid import first_failure, iteration_views, loop_outcome, squares, tally_of
from dexaflow.api.views.instances import loop_finder, progress_view
from dexaflow.api.views.runs import versions_by_run
from dexaflow.model.access import Role
from dexaflow.model.errors import NotFoundError
from dexaflow.model.run import Run, TaskInstance
from dexaflow.model.spec import DagSpec, GroupSpec
from dexaflow.model.states import TaskState
from dexaflow.store.browse.counts import Tally, tallies
from dexaflow.store.browse.instances import LOOP_XCOM_PREFIX, TRIES, regions, results
from dexaflow.store.browse.runs import RUNS, latest, missed_deadlines, version_ids

routes = Routes("/ui")

_DECISION_REASON = LOOP_XCOM_PREFIX + "decision_reason"
_GRID_RUNS = replace(RUNS, default_order=["logical_date"], has_cursor=False)


@routes.get("/grid/structure/{dag_id}", Role.VIEWER)
def get_dag_structure(call: Call, dag_id: str, focus: FocusInQuery) -> list[Json]:
    """The current version's tasks, and any others that the runs on show had."""
    current = find_version(call, dag_id)
    nodes = Graph(current.spec).narrowed(focus).grid_nodes()
    ids = {id for own in version_ids(call.tx, _runs(call, dag_id)).values() for id in own}
    for _, older in sorted(call.versions(ids - {current.id}).items(), reverse=True):
        merge_nodes(nodes, Graph(older.spec).narrowed(focus).grid_nodes())
    return nodes


@routes.get("/grid/runs/{dag_id}", Role.VIEWER)
def get_grid_runs(call: Call, dag_id: str) -> list[Json]:
    runs = _runs(call, find_dag(call, dag_id).dag_id)
    versions = versions_by_run(call, runs)
    late = missed_deadlines(call.tx, versions)
    now = datetime.now(UTC)
    names = (
        "dag_id",
        "run_id",
        "state",
        "run_type",
        "run_after",
        "queued_at",
        "start_date",
        "end_date",
    )
    return [
        {name: getattr(run, name) for name in names}
        | {
            "dag_versions": versions[run.key],
            "duration": ((run.end_date or now) - run.start_date).total_seconds()
            if run.start_date
            else 0,
            "has_missed_deadline": run.key in late,
            "has_note": run.note is not None,
        }
        for run in runs
    ]


@routes.get("/grid/ti_summaries/{dag_id}", Role.VIEWER)
def get_grid_ti_summaries_stream(
    call: Call,
    dag_id: str,
    run_ids: Annotated[list[str], Query(default_factory=list, max_length=500)],
) -> Response:
    filters = call.query(TRIES, dag_id=dag_id, run_ids=run_ids).filters
    is_filtered = len(filters) > 2
    by_run = _tallies_of_tries(call, filters) if is_filtered else tallies(call.tx, dag_id, run_ids)
    versions = call.versions(tally.version_id for own in by_run.values() for tally in own)
    graph_of = cache(lambda version_id: Graph(versions[version_id].spec))
    lines = []
    for run_id in run_ids:
        if own := by_run.get(run_id):
            views = squares(own, graph_of(max(tally.version_id for tally in own)), versions)
            lines.append({"dag_id": dag_id, "run_id": run_id, "task_instances": views})
        elif is_filtered and call.tx.get(Run, dag_id, run_id):
            lines.append({"dag_id": dag_id, "run_id": run_id, "task_instances": []})
    return Response(msgspec.json.Encoder().encode_lines(lines), media_type=NDJSON)


@routes.get("/gantt/{dag_id}/{run_id}", Role.VIEWER)
def get_gantt_data(call: Call, dag_id: str, run_id: str) -> Json:
    """Mapped tasks are drawn from the grid's summaries."""
    key = find_run(call, dag_id, run_id).key
    loop_of = loop_finder(call)
    views = [
        progress_view(each)
        | {
            "loop_iteration": loop_of(each),
            "scheduled_dttm": each.scheduled_at,
            "queued_dttm": each.queued_at,
            "is_group": False,
            "is_mapped": False,
        }
        for each in _drawn_tries(call, call.query(TRIES, **key._asdict(), map_index=-1).filters)
    ]
    return {"dag_id": dag_id, "run_id": run_id, "task_instances": views}


@routes.get("/grid/loop/{dag_id}/{run_id}/{group_id}", Role.VIEWER)
def get_loop_summary(
    call: Call, dag_id: str, run_id: str, group_id: str, loop_region_id: str | None = None
) -> Json:
    """The schema gives its 422 a sentence, and no list of problems, so it reads the id itself."""
    run = find_run(call, dag_id, run_id)
    spec = call.version(run.version_id).spec
    if not (group := _group(spec, group_id)):
        raise NotFoundError(f"Task group {group_id!r} was not found")
    if not (loop := group.loop):
        raise HTTPException(422, f"Task group {group_id!r} is not a loop")
    region_id = _first_region(call, run, group_id)
    try:
        asked = region_id if loop_region_id is None else UUID(loop_region_id)
    except ValueError:
        raise HTTPException(422, "loop_region_id is not a UUID.") from None
    if asked != region_id:
        raise NotFoundError(f"The loop has no region {loop_region_id} in this run.")
    own = _of_loop(spec, group_id, tallies(call.tx, dag_id, [run_id]).get(run_id, []))
    decisions = results(call.tx, run.key, _DECISION_REASON, [loop.gate_task_id])
    reasons = {gate.iteration: msgspec.msgpack.decode(value) for gate, value in decisions}
    gate = next(task for task in spec.tasks if task.task_id == loop.gate_task_id)
    outcome, failure = loop_outcome(loop, own), first_failure(own)
    stopped = outcome["status"] == "stopped_early"
    return outcome | {
        "dag_id": dag_id,
        "run_id": run_id,
        "group_id": group_id,
        "stopped_at_iteration": max(tally.iteration for tally in own) if stopped else None,
        "failed_at_iteration": failure and failure.iteration,
        "reason_task_id": failure and failure.task_id,
        "exit_criteria_name": gate.task_id.rpartition(".")[2] if loop.has_until else None,
        "exit_criteria_doc": gate.doc_md if loop.has_until else None,
        "loop_region_id": region_id,
        "loop_regions": [{"region_id": region_id}] if region_id else [],
        "iterations": iteration_views(own, reasons),
    }


@routes.get("/grid/loop-history/{dag_id}/{group_id}", Role.VIEWER)
def get_loop_history(
    call: Call, dag_id: str, group_id: str, limit: Annotated[int, Query(ge=1, le=100)] = 14
) -> Json:
    runs = latest(call.tx, [dag_id], limit)[::-1]
    by_run = tallies(call.tx, dag_id, (run.run_id for run in runs))
    views = []
    for run in runs:
        spec = call.version(run.version_id).spec
        if (group := _group(spec, group_id)) and group.loop:
            views.append(
                loop_outcome(group.loop, _of_loop(spec, group_id, by_run.get(run.run_id, [])))
                | {name: getattr(run, name) for name in ("run_id", "run_after", "logical_date")}
                | {"loop_region_id": _first_region(call, run, group_id)}
            )
    if runs and not views:
        raise NotFoundError(f"No recent run has a loop {group_id!r}.")
    return {"dag_id": dag_id, "group_id": group_id, "runs": views}


def _runs(call: Call, dag_id: str) -> list[Run]:
    return _GRID_RUNS.all(call.tx, call.query(_GRID_RUNS, dag_id=dag_id, zone=UTC))


def _drawn_tries(call: Call, filters: Mapping[str, Any]) -> list[TaskInstance]:
    """A try that waits for its retry has not begun, and the one that failed is there already."""
    tries = TRIES.all(call.tx, **filters)
    return [each for each in tries if each.state is not TaskState.UP_FOR_RETRY]


def _tallies_of_tries(call: Call, filters: Mapping[str, Any]) -> dict[str, list[Tally]]:
    """In a window of time, past tries count too."""
    tries = sorted(_drawn_tries(call, filters), key=lambda each: each.run_id)
    found = defaultdict(list)
    for (run_id, _), own in groupby(tries, lambda each: (each.run_id, each.key)):
        found[run_id].append(tally_of(list(own)))
    return found


def _group(spec: DagSpec, group_id: str) -> GroupSpec | None:
    return next((group for group in spec.groups if group.group_id == group_id), None)


def _of_loop(spec: DagSpec, group_id: str, all_tallies: Sequence[Tally]) -> list[Tally]:
    inside = set(spec.tasks_in(group_id))
    return [tally for tally in all_tallies if tally.iteration and tally.task_id in inside]


def _first_region(call: Call, run: Run, group_id: str) -> UUID | None:
    """It names the loop, however often that has been forked since."""
    return next((each.id for each in regions(call.tx, run.key) if each.node_id == group_id), None)
