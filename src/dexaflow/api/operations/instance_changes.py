"""Marking, annotating and deleting task instances."""

from collections.abc import Sequence
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Depends
from pydantic import BeforeValidator

from dexaflow.api.bulk import BulkBody, Step, Update, run_bulk
from dexaflow.api.call import Call
from dexaflow.api.finding import (
    EVERY,
    INSTANCE,
    RUN,
    PlaceInPath,
    find_run,
    find_try,
    needs_region,
    selector_of,
)
from dexaflow.api.inputs import Body, Index, Note, UpdateMask
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json
from dexaflow.api.views.instances import instance_collection
from dexaflow.model.access import Role
from dexaflow.model.commands import DeleteTasks, MarkTasks, SetTaskNote
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.run import RunKey, TaskInstance, TaskSelector
from dexaflow.model.states import TaskState
from dexaflow.scheduler.batch import Batch
from dexaflow.store.browse.instances import TRIES

routes = Routes()

_PLACE_FIELDS = {"dag_id", "dag_run_id", "task_id", "map_index", "region_id", "region_index"}

GROUP = RUN + "/taskGroupInstances/{group_id}"
NewState = Annotated[
    Literal["success", "failed", "skipped"], BeforeValidator(lambda state: str(state).lower())
]


class Patch(Body):
    new_state: NewState | None = None
    note: Note | None = None
    region_id: UUID | None = None
    region_index: Index | None = None
    include_upstream: bool = False
    include_downstream: bool = False
    include_future: bool = False
    include_past: bool = False


class BulkPatch(Patch):
    task_id: str
    map_index: Index | None = None
    dag_id: str | None = None
    dag_run_id: str | None = None


async def _patch(
    body: Patch,
    update_mask: UpdateMask = None,
    region_id: UUID | None = None,
    region_index: Index | None = None,
) -> Patch:
    """The region may be named in the query string or in the body."""
    for name, value in (("region_id", region_id), ("region_index", region_index)):
        if value is not None:
            if getattr(body, name) not in (None, value):
                raise UserError(f"The query string and the body give different values of {name}.")
            setattr(body, name, value)
    return _masked(body, update_mask)


PatchInRequest = Annotated[Patch, Depends(_patch)]


@routes.patch(INSTANCE, Role.OPERATOR)
@routes.patch(INSTANCE + "/{map_index:index}", Role.OPERATOR)
def patch_task_instance(
    call: Call,
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    patch: PatchInRequest,
    map_index: Index | None = None,
) -> Json:
    key = RunKey(dag_id, dag_run_id)
    tasks = _select(call, key, [task_id], patch, map_index)
    _apply(call, key, tasks, patch)
    return instance_collection(call, _current(call, key, [task_id], patch, map_index))


@routes.patch(INSTANCE + "/dry_run", Role.OPERATOR)
@routes.patch(INSTANCE + "/{map_index:index}/dry_run", Role.OPERATOR)
def patch_task_instance_dry_run(
    call: Call,
    dag_id: str,
    dag_run_id: str,
    task_id: str,
    patch: PatchInRequest,
    map_index: Index | None = None,
) -> Json:
    return _preview(call, RunKey(dag_id, dag_run_id), [task_id], patch, map_index)


@routes.patch(GROUP, Role.OPERATOR)
def patch_task_group_instances(
    call: Call, dag_id: str, dag_run_id: str, group_id: str, patch: PatchInRequest
) -> Json:
    key = RunKey(dag_id, dag_run_id)
    task_ids = _tasks_in(call, key, group_id)
    changed = _apply(call, key, _select(call, key, task_ids, patch), patch)
    return instance_collection(call, changed)


@routes.patch(GROUP + "/dry_run", Role.OPERATOR)
def patch_task_group_instances_dry_run(
    call: Call, dag_id: str, dag_run_id: str, group_id: str, patch: PatchInRequest
) -> Json:
    key = RunKey(dag_id, dag_run_id)
    return _preview(call, key, _tasks_in(call, key, group_id), patch)


@routes.delete(INSTANCE, Role.OPERATOR)
def delete_task_instance(call: Call, place: PlaceInPath) -> None:
    _delete(call, DeleteTasks(place.run, (selector_of(find_try(call, place)),)))


@routes.patch(RUN + "/taskInstances", Role.OPERATOR)
def bulk_task_instances(
    call: Call, dag_id: str, dag_run_id: str, body: BulkBody[BulkPatch]
) -> Json:
    def select(entity: BulkPatch) -> tuple[RunKey, tuple[TaskSelector, ...]]:
        key = RunKey(entity.dag_id or dag_id, entity.dag_run_id or dag_run_id)
        if EVERY in key:
            raise UserError(
                f"With `~` in the path, {entity.task_id!r} needs its dag_id and dag_run_id."
            )
        return key, _select(call, key, [entity.task_id], entity, entity.map_index)

    alike: dict[object, list[TaskSelector]] = {}

    def update(entity: BulkPatch, action: Update[BulkPatch]) -> Step:
        """Like changes to a run are made as one, or the first would start the next one's task."""
        (key, tasks), patch = select(entity), _masked(entity, action.update_mask)
        change = (id(action), key, patch.model_dump_json(exclude=_PLACE_FIELDS))
        is_first = change not in alike
        alike.setdefault(change, []).extend(tasks)
        return lambda: _names(_apply(call, key, tuple(alike[change]), patch)) if is_first else []

    def delete(entity: str | BulkPatch, _: object) -> Step:
        command = DeleteTasks(
            *select(BulkPatch(task_id=entity) if isinstance(entity, str) else entity)
        )
        return lambda: _names(_delete(call, command))

    return run_bulk(body, {"update": update, "delete": delete})


def _delete(call: Call, command: DeleteTasks) -> list[TaskInstance]:
    deleted = call.submit(command)
    call.remove_logs([each.id for each in deleted])
    return deleted


def _masked(patch: Patch, mask: list[str] | None) -> Patch:
    return patch.model_copy(
        update={name: None for name in ("new_state", "note") if mask and name not in mask}
    )


def _tasks_in(call: Call, key: RunKey, group_id: str) -> list[str]:
    spec = call.version(find_run(call, *key).version_id).spec
    if not (task_ids := spec.tasks_in(group_id)):
        raise NotFoundError(f"Task group {group_id!r} was not found in Dag {key.dag_id!r}")
    return task_ids


def _current(
    call: Call, key: RunKey, task_ids: Sequence[str], patch: Patch, map_index: int | None = None
) -> list[TaskInstance]:
    by_region = patch.region_index is not None
    found = TRIES.all(
        call.tx,
        **key._asdict(),
        is_current=True,
        task_ids=task_ids,
        map_index=None if by_region else map_index,
        region_id=patch.region_id,
        region_index=patch.region_index,
    )
    if not found:
        raise NotFoundError(
            f"The Task Instance with dag_id: `{key.dag_id}`, run_id: `{key.run_id}`, "
            f"task_id: `{task_ids[0]}` and map_index: `{map_index}` was not found"
        )
    return found


def _select(
    call: Call, key: RunKey, task_ids: Sequence[str], patch: Patch, map_index: int | None = None
) -> tuple[TaskSelector, ...]:
    found = _current(call, key, task_ids, patch, map_index)
    call.try_id = found[0].id if len(found) == 1 else None
    if patch.region_id:
        return tuple(map(selector_of, found))
    if len(task_ids) == 1 and found[0].iteration:
        raise needs_region(found[0].task_id)
    return tuple({TaskSelector(instance.task_id, map_index): None for instance in found})


def _marking(
    key: RunKey, tasks: tuple[TaskSelector, ...], patch: Patch, *, dry_run: bool
) -> MarkTasks:
    assert patch.new_state
    return MarkTasks(
        run=key,
        state=TaskState(patch.new_state),
        tasks=tasks,
        upstream=patch.include_upstream,
        downstream=patch.include_downstream,
        past=patch.include_past,
        future=patch.include_future,
        dry_run=dry_run,
    )


def _preview(
    call: Call, key: RunKey, task_ids: Sequence[str], patch: Patch, map_index: int | None = None
) -> Json:
    if not patch.new_state:
        return instance_collection(call, _current(call, key, task_ids, patch, map_index))
    tasks = _select(call, key, task_ids, patch, map_index)
    return instance_collection(call, call.ask(_marking(key, tasks, patch, dry_run=True)))


def _apply(
    call: Call, key: RunKey, tasks: tuple[TaskSelector, ...], patch: Patch
) -> list[TaskInstance]:
    def change(batch: Batch) -> list[TaskInstance]:
        # The state first, since it is what may be refused.
        marked = (
            batch.command(_marking(key, tasks, patch, dry_run=False)) if patch.new_state else []
        )
        if patch.note is None:
            return marked
        noted = batch.command(SetTaskNote(key, tasks, patch.note or None))
        return marked or noted

    return call.edit(change)


def _names(instances: Sequence[TaskInstance]) -> list[str]:
    """By these the UI finds the rows to untick."""
    return [
        str(it.id) if it.region_id else f"{it.dag_id}.{it.run_id}.{it.task_id}[{it.map_index}]"
        for it in instances
    ]
