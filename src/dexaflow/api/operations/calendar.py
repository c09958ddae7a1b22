"""When a Dag has run, and when it will."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import Query
from msgspec.structs import replace

from dexaflow.api.call import Call
from dexaflow.api.finding import find_dag
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.engine.timetables import time_restriction
from dexaflow.model.access import Role
from dexaflow.model.dag import Dag
from dexaflow.model.errors import UserError
from dexaflow.model.timetable import time_part
from dexaflow.scheduler.timetables import next_runs
from dexaflow.store.browse.calendar import DEADLINE_HOURS, HOURS

routes = Routes()

Granularity = Literal["hourly", "daily"]

_MOST_PLANNED = 2000
_INSTANT = timedelta(microseconds=1)


@routes.get("/ui/calendar/{dag_id}", Role.VIEWER)
def get_calendar(call: Call, dag_id: str, granularity: Granularity = "daily") -> Json:
    dag, filters = find_dag(call, dag_id), call.query(HOURS, dag_id=dag_id).filters
    counts: Counter[tuple[datetime, str, bool]] = Counter()
    for hour, state, is_backfill, runs in HOURS.all(call.tx, **filters):
        counts[_cell(hour, granularity), state, is_backfill] += runs
    for date in _planned(call, dag, filters):
        counts[_cell(date, granularity), "planned", False] += 1
    cells = [
        {"date": date, "state": state, "is_backfill": is_backfill, "count": count}
        for (date, state, is_backfill), count in counts.items()
    ]
    return collection("dag_runs", cells)


@routes.get("/ui/calendar/{dag_id}/deadlines", Role.VIEWER)
def get_calendar_deadlines(call: Call, dag_id: str, granularity: Granularity = "daily") -> Json:
    filters = call.query(DEADLINE_HOURS, dag_id=dag_id).filters
    counts: Counter[tuple[datetime, bool]] = Counter()
    for hour, missed, deadlines in DEADLINE_HOURS.all(call.tx, **filters):
        counts[_cell(hour, granularity), missed] += deadlines
    cells = [{"date": date, "missed": missed, "count": n} for (date, missed), n in counts.items()]
    return collection("deadlines", cells)


@routes.get("/api/v2/dags/{dag_id}/nextRuns", Role.VIEWER)
def get_next_runs(call: Call, dag_id: str, limit: Annotated[int, Query(ge=0, le=1000)] = 5) -> Json:
    """Ours, not Airflow's. They are those that it would have if it were not paused."""
    dag = find_dag(call, dag_id)
    version = call.version(dag.version_id)
    call.release()
    spec = version.spec
    # When the next of a continuous Dag's runs starts is not known until this one ends.
    limit = limit if spec.timetable.periodic else min(limit, 1)
    runs = next_runs(
        call.services.scheduler, version, dag.last_scheduled, time_restriction(spec), limit=limit
    )
    return {
        "timetable_summary": spec.timetable.summary,
        "timezone": getattr(time_part(spec.timetable), "zone", spec.timezone),
        "is_paused": dag.is_paused,
        "runs": [
            {
                "run_after": run.run_after,
                "logical_date": run.logical_date,
                "partition_key": run.partition_key,
            }
            for run in runs
        ],
    }


def _cell(date: datetime, granularity: Granularity) -> datetime:
    hour = date.hour if granularity == "hourly" else 0
    return date.replace(hour=hour, minute=0, second=0, microsecond=0)


def _planned(call: Call, dag: Dag, filters: Mapping[str, Any]) -> list[datetime]:
    version = call.version(dag.version_id)
    if not version.spec.timetable.periodic or dag.next_run_after is None:
        return []
    call.release()
    bounds = {name.rpartition("_")[2]: value for name, value in filters.items()}
    first = bounds.get("gte") or datetime.min.replace(tzinfo=UTC)
    last = bounds.get("lte") or datetime(datetime.now(UTC).year + 1, 1, 1, tzinfo=UTC) - _INSTANT
    try:
        runs = next_runs(
            call.services.scheduler,
            version,
            dag.last_scheduled,
            replace(time_restriction(version.spec), catchup=False),
            limit=_MOST_PLANNED,
            until=bounds.get("lt") or last,
            patience=3,
        )
    except UserError:
        return []  # The past is still worth showing, and the Dag's page has the warning.
    return [
        date
        for run in runs
        if (date := run.partition_date or run.logical_date)
        and (date > bounds["gt"] if "gt" in bounds else date >= first)
        and (date < bounds["lt"] if "lt" in bounds else date <= last)
    ]
