"""Counts and durations, for the home page, the Dag list and a run's page."""

import statistics
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Query

from dexaflow.api.call import Call
from dexaflow.api.finding import find_run
from dexaflow.api.inputs import Id, Moment
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.run import Run
from dexaflow.model.states import RunState, TaskState
from dexaflow.store.browse import counts, listing
from dexaflow.store.browse.dags import display_names
from dexaflow.store.browse.runs import RUNS, by_number

routes = Routes()

_RUNS_FOR_DURATIONS = 100


@routes.get("/api/v2/dagStats", Role.VIEWER)
def get_dag_stats(
    call: Call, dag_ids: Annotated[list[str], Query(default_factory=list, max_length=500)]
) -> Json:
    found = counts.runs_by_state(call.tx, dag_ids)
    views = [
        {
            "dag_id": dag_id,
            "dag_display_name": name,
            "stats": [{"state": state, "count": found[dag_id][state]} for state in RunState],
        }
        for dag_id, name in sorted(display_names(call.tx, found).items())
    ]
    return collection("dags", views)


@routes.get("/ui/dags/run_state_counts", Role.VIEWER)
def get_dag_run_state_counts(
    call: Call, dag_ids: Annotated[list[str], Query(min_length=1, max_length=100)]
) -> Json:
    found = counts.capped_runs_by_state(call.tx, dag_ids)
    return {
        "dags": [{"dag_id": dag_id, "state_counts": own} for dag_id, own in found.items()],
        "state_count_limit": counts.RUN_COUNT_LIMIT,
    }


@routes.get("/ui/dags/recent_task_instance_state_counts", Role.VIEWER)
def get_recent_task_instance_state_counts(
    call: Call, dag_run_ids: Annotated[list[Id], Query(min_length=1, max_length=100)]
) -> Json:
    """Of each Dag's running runs, or if it has none, of the latest that is asked for."""
    asked = sorted(by_number(call.tx, dag_run_ids), key=lambda run: run.run_after)
    last = {run.dag_id: run for run in asked}
    running: dict[str, list[Run]] = defaultdict(list)
    for run in RUNS.all(call.tx, dag_ids=list(last), state=[RunState.RUNNING]):
        running[run.dag_id].append(run)
    counted = {dag_id: running[dag_id] or [run] for dag_id, run in sorted(last.items())}
    found = counts.instances_by_state(call.tx, (run.key for own in counted.values() for run in own))
    views = [
        {
            "dag_id": dag_id,
            "run_ids": [run.run_id for run in sorted(runs, key=lambda run: run.run_after)],
            "state_counts": {_name(state): count for state, count in found[dag_id].items()},
        }
        for dag_id, runs in counted.items()
    ]
    return {"dags": views}


@routes.get("/ui/dashboard/historical_metrics_data", Role.VIEWER)
def historical_metrics(call: Call, start_date: Moment, end_date: Moment | None = None) -> Json:
    runs, instances = counts.states_in_window(call.tx, start_date, end_date or datetime.now(UTC))
    return {
        "dag_run_states": {state: _shown(runs, state) for state in RunState},
        "task_instance_states": {_name(state): _shown(instances, state) for state in TaskState},
        "dag_run_counts_are_lower_bounds": runs.total() > counts.WINDOW_LIMIT,
        "task_instance_counts_are_lower_bounds": instances.total() > counts.WINDOW_LIMIT,
    }


@routes.get("/ui/dashboard/dag_stats", Role.VIEWER)
def dag_stats(call: Call) -> Json:
    return {f"{name}_dag_count": n for name, n in counts.dags_by_state(call.tx)._asdict().items()}


@routes.get("/ui/dags/{dag_id}/dagRuns/{dag_run_id}/stats", Role.VIEWER)
def get_dag_run_stats(call: Call, dag_id: str, dag_run_id: str) -> Json:
    find_run(call, dag_id, dag_run_id)
    last = listing.Query(order_by=["-run_after"], limit=_RUNS_FOR_DURATIONS)
    runs = RUNS.all(call.tx, last, dag_id=dag_id, state=[RunState.SUCCESS, RunState.FAILED])
    durations = sorted(run.duration for run in runs if run.duration is not None)
    if not durations:
        return {"duration": None}
    [(mode, times)] = Counter(map(round, durations)).most_common(1)
    cuts = statistics.quantiles(
        durations * (2 if len(durations) == 1 else 1), n=100, method="inclusive"
    )
    return {
        "duration": {
            "mean": round(statistics.fmean(durations), 3),
            "mode": mode if times > 1 else None,
            **{f"p{percent}": round(cuts[percent - 1], 3) for percent in (50, 90, 95, 99)},
        }
    }


def _name(state: TaskState) -> str:
    return state.public or "no_status"


def _shown(found: Counter[Any], state: RunState | TaskState) -> int:
    """A lower bound keeps two digits, so that it does not look exact."""
    count = found[state]
    unit = 10 ** max(len(str(count)) - 2, 0) if found.total() > counts.WINDOW_LIMIT else 1
    return int(count // unit * unit)
