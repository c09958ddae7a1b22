"""Reading task instances and their tries."""

from typing import Any, Literal

import msgspec

from dexaflow.api.call import Call
from dexaflow.api.finding import (
    INSTANCE,
    RUN,
    PlaceInPath,
    find_run,
    find_scope,
    find_tries,
    find_try,
    named,
    selector_of,
)
from dexaflow.api.inputs import Int
from dexaflow.api.queries import across_dags, parse_batch
from dexaflow.api.routing import Routes, in_thread
from dexaflow.api.views import Json, collection
from dexaflow.api.views.instances import execution_view, instance_collection, instance_views
from dexaflow.model.access import Role
from dexaflow.model.commands import ExplainRun
from dexaflow.model.data import XCom
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.run import Run
from dexaflow.model.states import TaskState
from dexaflow.store.browse.instances import INSTANCES, TRIES, regions

routes = Routes()


@routes.get(RUN + "/taskInstances", Role.VIEWER)
def get_task_instances(
    call: Call,
    dag_id: str,
    dag_run_id: str,
    task_group_id: str | None = None,
    loop_id: str | None = None,
) -> Json:
    scope = find_scope(call, dag_id, dag_run_id)
    if "iteration" in call.request.query_params and loop_id is None:
        raise UserError("iteration needs a loop_id.")
    if loop_id is not None and not isinstance(scope, Run):
        raise UserError("loop_id needs one run, and this is `~`.")
    task_ids = None
    for group_id in filter(None, (task_group_id, loop_id)):
        if scope is None:
            raise UserError("task_group_id needs one Dag, and this is `~`.")
        spec = call.version(scope.version_id).spec
        if not any(group.group_id == group_id for group in spec.groups):
            raise NotFoundError(f"Task group {group_id} was not found")
        inside = set(spec.tasks_in(group_id))
        task_ids = inside if task_ids is None else task_ids & inside
    query = call.query(INSTANCES, dag_id=named(dag_id), run_id=named(dag_run_id), task_ids=task_ids)
    query = query if scope else across_dags(query, "id")
    return instance_collection(call, INSTANCES.page(call.tx, query))


@routes.post(RUN + "/taskInstances/list", Role.VIEWER)
def get_task_instances_batch(
    call: Call, dag_id: Literal["~"], dag_run_id: Literal["~"], body: dict[str, Any]
) -> Json:
    if isinstance(states := body.get("state"), list):
        body["state"] = [state or TaskState.NONE.value for state in states]
    query = parse_batch(INSTANCES, {**body, "order_by": body.get("order_by") or "id"})
    query = query if "dag_ids" in query.filters else across_dags(query)
    return instance_collection(call, INSTANCES.page(call.tx, query))


@routes.get(INSTANCE + "/listMapped", Role.VIEWER)
def get_mapped_task_instances(call: Call, dag_id: str, dag_run_id: str, task_id: str) -> Json:
    page = call.page(INSTANCES, dag_id=dag_id, run_id=dag_run_id, task_id=task_id, is_mapped=True)
    if not page.total:
        spec = call.version(find_run(call, dag_id, dag_run_id).version_id).spec
        if not (task := next((task for task in spec.tasks if task.task_id == task_id), None)):
            raise NotFoundError(f"Task id {task_id} not found")
        groups = spec.groups_around(task.group_id)
        if task.expansion is None and all(group.expansion is None for group in groups):
            raise NotFoundError(f"Task id {task_id} is not mapped")
    return instance_collection(call, page)


@routes.get(INSTANCE + "/dependencies", Role.VIEWER)
@routes.get(INSTANCE + "/{map_index:index}/dependencies", Role.VIEWER)
async def get_task_instance_dependencies(call: Call, place: PlaceInPath) -> Json:
    def explain() -> Json:
        instance = find_try(call, place)
        is_waiting = not instance.state.finished and instance.state is not TaskState.RUNNING
        waits = call.ask(ExplainRun(place.run, selector_of(instance))) if is_waiting else []
        waits.sort(key=lambda wait: wait.cause)
        return {"dependencies": [{"name": wait.cause, "reason": wait.reason} for wait in waits]}

    return await in_thread(call, explain, waits=True)


@routes.get(INSTANCE + "/tries", Role.VIEWER)
@routes.get(INSTANCE + "/{map_index:index}/tries", Role.VIEWER)
def get_task_instance_tries(call: Call, place: PlaceInPath) -> Json:
    return collection("task_instances", instance_views(call, find_tries(call, place), history=True))


@routes.get(INSTANCE + "/tries/{task_try_number}", Role.VIEWER)
@routes.get(INSTANCE + "/{map_index:index}/tries/{task_try_number}", Role.VIEWER)
def get_task_instance_try_details(call: Call, place: PlaceInPath, task_try_number: Int) -> Json:
    return instance_views(call, [find_try(call, place, task_try_number)], history=True)[0]


@routes.get(INSTANCE + "/links", Role.VIEWER)
def get_extra_links(call: Call, place: PlaceInPath, try_number: Int | None = None) -> Json:
    instance = find_try(call, place, try_number)
    tasks = call.version(instance.version_id).spec.tasks
    keys = next((task.extra_links for task in tasks if task.task_id == place.task_id), {})
    links = {}
    for name, key in sorted(keys.items()):
        xcom = call.tx.get(XCom, instance.id, key)
        url = xcom and msgspec.msgpack.decode(xcom.value)
        links[name] = url if url and isinstance(url, str) else None
    return {"extra_links": links, "total_entries": len(links)}


@routes.get(INSTANCE, Role.VIEWER)
@routes.get(INSTANCE + "/{map_index:index}", Role.VIEWER)
def get_task_instance(call: Call, place: PlaceInPath) -> Json:
    return instance_views(call, [find_try(call, place)])[0]


@routes.get("/ui/dags/{dag_id}/dagRuns/{dag_run_id}/execution", Role.VIEWER)
def get_execution(call: Call, dag_id: str, dag_run_id: str) -> Json:
    key = find_run(call, dag_id, dag_run_id).key
    any_try = "try_number" in call.request.query_params
    page = call.page(TRIES, **key._asdict(), is_current=None if any_try else True)
    known = {region.id: region for region in regions(call.tx, key)}
    ids = {each.region_id for each in page.items}
    # A region is older than those that lie in it or were forked from it.
    for region in reversed(known.values()):
        if region.id in ids:
            ids |= {region.parent_id, region.forked_from_id}
    views = [execution_view(each) | {"dag_version_id": each.version_id} for each in page.items]
    return collection("task_instances", views, page) | {
        "regions": [
            {
                "id": region.id,
                "node_id": region.node_id,
                "parent_region_id": region.parent_id,
                "parent_region_index": region.parent_index,
                "forked_from_region_id": region.forked_from_id,
                "resumes_from_index": region.resumes_from_index,
            }
            for region in known.values()
            if region.id in ids
        ]
    }
