"""Task instances, their tries and their requests for input."""

from collections.abc import Callable, Sequence
from functools import cache
from uuid import UUID

from msgspec import structs

from dexaflow.api.call import Call
from dexaflow.api.views import Json, cursor_collection
from dexaflow.api.views.dags import version_view
from dexaflow.model.ids import number_of
from dexaflow.model.run import InputRequest, TaskInstance
from dexaflow.model.states import TaskState
from dexaflow.store.browse.instances import ListedInput, Surroundings, surroundings
from dexaflow.store.browse.listing import Page


def instance_collection(call: Call, found: Page[TaskInstance] | list[TaskInstance]) -> Json:
    items, page = (found.items, found) if isinstance(found, Page) else (found, None)
    return cursor_collection("task_instances", instance_views(call, items), page)


def instance_views(
    call: Call, tries: Sequence[TaskInstance], *, history: bool = False
) -> list[Json]:
    """With `history`, in the shorter shape of a try. One that has just been deleted is left out."""
    around = surroundings(call.tx, [each.id for each in tries])
    versions = call.versions(each.version_id for each in tries)
    loop_of = loop_finder(call)
    views = []
    for each in tries:
        if (others := around.get(each.id)) and (version := versions.get(each.version_id)):
            view = _try_view(each) | {
                "dag_display_name": others.dag_display_name,
                "dag_version": version_view(version, others.dag_display_name),
                "loop_iteration": loop_of(each),
            }
            views.append(view if history else view | _instance_view(each, others))
    return views


def loop_finder(call: Call) -> Callable[[TaskInstance], Json | None]:
    @cache
    def loop_id(version_id: UUID, task_id: str) -> str | None:
        loop = call.version(version_id).spec.loop_of(task_id)
        return loop.group_id if loop else None

    def find(instance: TaskInstance) -> Json | None:
        if instance.iteration and (id := loop_id(instance.version_id, instance.task_id)):
            return {"loop_id": id, "iteration": instance.iteration}
        return None

    return find


def place_view(instance: TaskInstance) -> Json:
    """Outside any map or loop there is no region, not even a null one."""
    view: Json = {
        "task_id": instance.task_id,
        "task_display_name": instance.display_name,
        "map_index": instance.map_index,
    }
    if instance.region_id:
        view |= {"region_id": instance.region_id, "region_index": instance.region_index}
    return view


def progress_view(instance: TaskInstance) -> Json:
    return place_view(instance) | {
        "id": instance.id,
        "state": instance.state.public,
        "try_number": instance.try_number,
        "start_date": instance.start_date,
        "end_date": instance.end_date,
    }


def execution_view(instance: TaskInstance) -> Json:
    return progress_view(instance) | {
        "dag_id": instance.dag_id,
        "dag_run_id": instance.run_id,
        "duration": instance.duration,
        "operator": instance.operator_class,
        "note": instance.note,
    }


def input_views(call: Call, listed: Sequence[ListedInput], *, history: bool = False) -> list[Json]:
    instances = instance_views(call, [each.instance for each in listed], history=history)
    requests = {each.request.try_id: each.request for each in listed}
    return [_input_view(requests[view["id"]]) | {"task_instance": view} for view in instances]


def _try_view(instance: TaskInstance) -> Json:
    return execution_view(instance) | {
        "max_tries": instance.max_tries,
        "state_reason": instance.state_reason,
        "retry_at": instance.due_at if instance.state is TaskState.UP_FOR_RETRY else None,
        "scheduled_when": instance.scheduled_at,
        "queued_when": instance.queued_at,
        "hostname": instance.hostname or "",
        "unixname": instance.unixname,
        "pid": instance.pid,
        "pool": instance.pool,
        "pool_slots": instance.pool_slots,
        "queue": instance.queue,
        "priority_weight": instance.priority_weight,
        "operator_name": instance.operator_name,
        "executor": None,
        "executor_config": "{}",
    }


def _instance_view(instance: TaskInstance, others: Surroundings) -> Json:
    index = str(instance.map_index) if instance.map_index >= 0 else None
    trigger = others.trigger_classpath and {
        "id": number_of(instance.id),
        "classpath": others.trigger_classpath,
        # Airflow withholds them too, since they may hold secrets.
        "kwargs": "{}",
        "created_date": others.trigger_created_at,
        "queue": None,
        "triggerer_id": None,
    }
    return {
        "in_loop": instance.iteration > 0,
        "logical_date": others.logical_date,
        "run_after": others.run_after,
        "rendered_map_index": instance.rendered_map_index or index,
        "rendered_fields": others.rendered_fields or {},
        "trigger": trigger,
        "triggerer_job": None,
        "team_name": None,
    }


def _input_view(request: InputRequest) -> Json:
    view = structs.asdict(request)
    del view["try_id"]
    view["responded_by_user"] = view.pop("responded_by")
    return view | {"response_received": request.responded_at is not None}
