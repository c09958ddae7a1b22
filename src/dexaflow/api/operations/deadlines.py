"""The deadline alerts that a Dag declares, and the deadlines that they gave its runs."""

from typing import Annotated, Literal
from uuid import UUID, uuid5

from fastapi import Query

from dexaflow.api.call import Call
from dexaflow.api.finding import EVERY, find_scope, find_version, named
from dexaflow.api.inputs import Count, Int
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.store.browse.runs import DEADLINES

routes = Routes("/ui")

AlertOrder = Literal["id", "-id", "created_at", "-created_at", "name", "-name"]


@routes.get("/dags/{dag_id}/dagRuns/{dag_run_id}/deadlines", Role.VIEWER)
def get_deadlines(call: Call, dag_id: str, dag_run_id: str) -> Json:
    if dag_run_id != EVERY:
        find_scope(call, dag_id, dag_run_id)
    page = call.page(DEADLINES, dag_id=named(dag_id), run_id=named(dag_run_id))
    versions = call.versions(each.version_id for each in page.items)
    views = []
    for deadline, version_id, callback_state in page.items:
        # A run that moved to a later version may have a deadline that this no longer declares.
        alerts = versions[version_id].spec.deadlines[deadline.alert :]
        views.append(
            {
                "id": deadline.id,
                "dag_id": deadline.dag_id,
                "dag_run_id": deadline.run_id,
                "deadline_time": deadline.due_at,
                "missed": deadline.missed,
                "created_at": deadline.created_at,
                "alert_id": _alert_id(version_id, deadline.alert),
                "alert_name": deadline.name,
                "callback_id": deadline.id,
                "callback_type": "executor",
                "callback_state": callback_state or "scheduled",
                "callback_path": alerts[0].callback_path if alerts else None,
                "team_name": None,
            }
        )
    return collection("deadlines", views, page)


@routes.get("/dags/{dag_id}/deadlineAlerts", Role.VIEWER)
def get_dag_deadline_alerts(
    call: Call,
    dag_id: str,
    version_number: Int | None = None,
    limit: Count = 50,
    offset: Count = 0,
    order_by: Annotated[list[AlertOrder] | None, Query()] = None,
) -> Json:
    version = find_version(call, dag_id, version_number)
    views: list[Json] = [
        {
            "id": _alert_id(version.id, index),
            "name": alert.name,
            "reference_type": alert.reference,
            "interval": None if alert.interval is None else alert.interval.total_seconds(),
            "created_at": version.created_at,
        }
        for index, alert in enumerate(version.spec.deadlines)
    ]
    for order in reversed(order_by or ()):
        views.sort(key=lambda view: str(view[order.lstrip("-")]), reverse=order.startswith("-"))
    return {"deadline_alerts": views[offset:][:limit], "total_entries": len(views)}


def _alert_id(version_id: UUID, index: int) -> UUID:
    return uuid5(version_id, str(index))
