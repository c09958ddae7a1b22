"""Task instances: a task's own, and the states of others."""

from collections import defaultdict

from dexaflow.model.data import RenderedFields
from dexaflow.model.errors import NotFoundError
from dexaflow.model.events import Reported
from dexaflow.model.run import Run, TaskInstance
from dexaflow.model.sdk.reads import (
    GetPreviousTI,
    GetTaskBreadcrumbs,
    GetTaskRescheduleStartDate,
    GetTaskStates,
    GetTICount,
    InstancesRead,
)
from dexaflow.model.sdk.writes import SetRenderedFields, SetRenderedMapIndex, SkipDownstreamTasks
from dexaflow.scheduler.requests.dispatch import Caller, Response, answer, perform, response
from dexaflow.scheduler.requests.runs import find_dag
from dexaflow.store import lookups
from dexaflow.store.lookups import Selection


@perform.register
def _rendered(request: SetRenderedFields, caller: Caller) -> None:
    caller.batch.save(RenderedFields(try_id=caller.own_try().id, fields=request.rendered_fields))


@perform.register
def _for_the_engine(request: SetRenderedMapIndex | SkipDownstreamTasks, caller: Caller) -> None:
    caller.batch.tell(Reported(caller.id, request))


@answer.register
def _first_poke(request: GetTaskRescheduleStartDate, caller: Caller) -> Response:
    instance = caller.own_try(request.ti_id)
    return response("TaskRescheduleStartDate", start_date=instance.first_poke_at)


@answer.register
def _count(request: GetTICount, caller: Caller) -> Response:
    states = [instance.state.public or "null" for instance in _select(request, caller)]
    count = sum(not request.states or state in request.states for state in states)
    return response("TICount", count=count)


@answer.register
def _states(request: GetTaskStates, caller: Caller) -> Response:
    by_run: dict[str, dict[str, str | None]] = defaultdict(dict)
    for instance in _select(request, caller):
        suffix = f"_{instance.map_index}" if instance.map_index >= 0 else ""
        by_run[instance.run_id][instance.task_id + suffix] = instance.state.public
    return response("TaskStatesResult", task_states=by_run)


@answer.register
def _previous(request: GetPreviousTI, caller: Caller) -> Response:
    own = caller.execution
    is_own_task = own and (own.dag_id, own.task_id) == (request.dag_id, request.task_id)
    selection = Selection(
        dag_id=request.dag_id,
        task_ids=[request.task_id],
        iteration=own.iteration if own and is_own_task else None,
        map_index=request.map_index,
    )
    transaction = caller.batch.transaction
    found = lookups.previous_instance(transaction, selection, request.logical_date, request.state)
    if found is None or (run := transaction.get(Run, *found.run_key)) is None:
        return response("PreviousTIResult")
    details = {
        "dag_id": found.dag_id,
        "run_id": found.run_id,
        "logical_date": run.logical_date,
        "start_date": found.start_date,
        "end_date": found.end_date,
        "try_number": found.try_number,
    }
    return response("PreviousTIResult", task_instance=_summary(found) | details)


@answer.register
def _breadcrumbs(request: GetTaskBreadcrumbs, caller: Caller) -> Response:
    selection = Selection(dag_id=request.dag_id, run_ids=[request.run_id])
    breadcrumbs = [
        _summary(instance) | {"operator": instance.operator_class}
        for instance in lookups.instances(caller.batch.transaction, selection)
        if instance.state.finished
    ]
    return response("TaskBreadcrumbsResult", breadcrumbs=breadcrumbs)


def _summary(instance: TaskInstance) -> dict[str, object]:
    summary: dict[str, object] = {
        "task_id": instance.task_id,
        "map_index": instance.map_index,
        "state": instance.state.public,
        "duration": instance.duration,
    }
    if instance.region_id:
        summary |= {"region_id": instance.region_id, "region_index": instance.region_index}
    return summary


def _select(request: InstancesRead, caller: Caller) -> list[TaskInstance]:
    """Of a task in a loop, only its last iteration."""
    selection = Selection(
        dag_id=request.dag_id,
        run_ids=request.run_ids,
        logical_dates=request.logical_dates,
        task_ids=[*(request.task_ids or ()), *_tasks_of_group(request, caller)],
        map_index=request.map_index,
    )
    found = lookups.instances(caller.batch.transaction, selection)
    last = {(instance.run_id, instance.task_id): instance.iteration for instance in found}
    return [each for each in found if each.iteration == last[each.run_id, each.task_id]]


def _tasks_of_group(request: InstancesRead, caller: Caller) -> list[str]:
    if not (group_id := request.task_group_id):
        return []
    spec = caller.batch.engine.version(find_dag(caller, request.dag_id).version_id).spec
    if group_id not in {group.group_id for group in spec.groups}:
        raise NotFoundError(f"Dag {request.dag_id!r} has no task group {group_id!r}.")
    return spec.tasks_in(group_id) or [group_id]
