"""What a Dag's file says: its versions, source, tasks and graph."""

from itertools import islice
from typing import Annotated

from fastapi import Depends, Query, Response

from dexaflow.api.call import Call
from dexaflow.api.finding import DAG, find_dag, find_version, named
from dexaflow.api.inputs import Count, Int, accepted
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.api.views.dags import task_view, version_view
from dexaflow.api.views.diff import changes
from dexaflow.api.views.graph import Focus, Graph
from dexaflow.model.access import Role
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.store.browse.dags import VERSIONS, display_names

routes = Routes()

VersionNumber = Annotated[Int, Query(gt=0)]
_TASK_ORDERS = (
    *("task_id", "task_display_name", "owner", "start_date", "end_date", "trigger_rule", "retries"),
    *("depends_on_past", "wait_for_downstream", "queue", "pool", "pool_slots", "execution_timeout"),
    *("retry_delay", "retry_exponential_backoff", "priority_weight", "weight_rule", "ui_color"),
    *("ui_fgcolor", "operator_name"),
)


def _focus(
    root: str | None = None,
    include_upstream: bool = False,
    include_downstream: bool = False,
    depth: Count | None = None,
) -> Focus | None:
    return Focus(root, include_upstream, include_downstream, depth) if root else None


FocusInQuery = Annotated[Focus | None, Depends(_focus)]


@routes.get(DAG + "/dagVersions", Role.VIEWER)
def get_dag_versions(call: Call, dag_id: str) -> Json:
    page = call.page(VERSIONS, dag_id=named(dag_id) and find_dag(call, dag_id).dag_id)
    names = display_names(call.tx, {version.dag_id for version in page.items})
    views = [version_view(each, names.get(each.dag_id, each.dag_id)) for each in page.items]
    return collection("dag_versions", views, page)


@routes.get(DAG + "/dagVersions/diff", Role.VIEWER)
def get_dag_version_diff(
    call: Call,
    dag_id: str,
    base_version_number: VersionNumber,
    target_version_number: VersionNumber,
    max_changes: Annotated[int, Query(gt=0, le=5000)] = 500,
) -> Json:
    base, target = (
        find_version(call, dag_id, n) for n in (base_version_number, target_version_number)
    )
    found = list(islice(changes(base, target), max_changes + 1))
    return {
        "diff_schema_version": 1,
        "base_version_number": base.number,
        "target_version_number": target.number,
        "serializer_versions": {"base": None, "target": None},
        "mode": "observed_state",
        "unavailable_reason": None,
        "values_status": "available",
        "truncated": len(found) > max_changes,
        "total_changes": min(len(found), max_changes),
        "changes": found[:max_changes],
    }


@routes.get(DAG + "/dagVersions/{version_number}", Role.VIEWER)
def get_dag_version(call: Call, dag_id: str, version_number: Int) -> Json:
    version = find_version(call, dag_id, version_number)
    return version_view(version, find_dag(call, dag_id).display_name)


@routes.get("/api/v2/dagSources/{dag_id}", Role.VIEWER)
def get_dag_source(call: Call, dag_id: str, version_number: Int | None = None) -> Json | Response:
    version = find_version(call, dag_id, version_number)
    if accepted(call.request, "text/plain"):
        return Response(version.source, media_type="text/plain")
    return {
        "content": version.source,
        "dag_id": dag_id,
        "dag_display_name": find_dag(call, dag_id).display_name,
        "version_number": version.number,
        "language": "python",
    }


@routes.get(DAG + "/tasks", Role.VIEWER)
def get_tasks(call: Call, dag_id: str, order_by: str = "task_id") -> Json:
    spec = find_version(call, dag_id).spec
    if (name := order_by.lstrip("-")) not in _TASK_ORDERS:
        raise UserError(f"Cannot order by {order_by!r}. The fields are: {', '.join(_TASK_ORDERS)}.")
    downstream = Graph(spec).downstream
    views = [task_view(task, spec, downstream[task.task_id]) for task in spec.tasks]

    def rank(view: Json) -> tuple[bool, object]:
        value = view[name]
        return value is None, list(value.values()) if isinstance(value, dict) else value

    return collection("tasks", sorted(views, key=rank, reverse=order_by.startswith("-")))


@routes.get(DAG + "/tasks/{task_id}", Role.VIEWER)
def get_task(call: Call, dag_id: str, task_id: str, version_number: Int | None = None) -> Json:
    spec = find_version(call, dag_id, version_number).spec
    if not (task := next((task for task in spec.tasks if task.task_id == task_id), None)):
        raise NotFoundError(f"Task with id {task_id} was not found")
    return task_view(task, spec, [each.task_id for each in spec.tasks if task_id in each.upstream])


@routes.get("/ui/structure/structure_data", Role.VIEWER)
def structure_data(
    call: Call, dag_id: str, focus: FocusInQuery, version_number: Int | None = None
) -> Json:
    graph = Graph(find_version(call, dag_id, version_number).spec).narrowed(focus)
    return {"nodes": graph.graph_nodes(), "edges": graph.edges()}
