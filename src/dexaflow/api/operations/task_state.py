"""The task state store, which a task instance keeps across its tries."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import AfterValidator

from dexaflow.api.call import Call
from dexaflow.api.finding import INSTANCE, PlaceInPath, find_try
from dexaflow.api.inputs import Body, Moment
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.data import LONGEST_KEY, TaskStateEntry
from dexaflow.model.errors import NotFoundError
from dexaflow.model.run import Run, TaskInstance
from dexaflow.scheduler.batch import Batch
from dexaflow.store import Transaction
from dexaflow.store.browse.instances import TASK_STATE, TRIES
from dexaflow.store.lookups import clear_task_state

routes = Routes(INSTANCE + "/state-store")

DEFAULT_RETENTION = timedelta(days=30)
Key = Annotated[str, Path(min_length=1, max_length=LONGEST_KEY)]


def _not_null(value: Any) -> Any:
    if value is None:
        raise ValueError("the value must not be null")
    return value


class EntryPatch(Body):
    value: Annotated[Any, AfterValidator(_not_null)]


class EntryBody(EntryPatch):
    expires_at: Moment | Literal["default"] | None = "default"


@routes.get("", Role.VIEWER)
def list_task_state_store(call: Call, place: PlaceInPath) -> Json:
    page = call.page(TASK_STATE, **_owner(find_try(call, place)))
    return collection("task_state_store", [_view(entry) for entry in page.items], page)


@routes.delete("", Role.OPERATOR, status=204)
def clear_task_state_store(call: Call, place: PlaceInPath, all_map_indices: bool = False) -> None:
    whole_map: Json = place.filters | {"map_index": None, "region_index": None, "is_current": True}
    mapped = TRIES.all(call.tx, **whole_map) if all_map_indices else []
    instances = [each for each in mapped if each.map_index >= 0] or [find_try(call, place)]

    def clear(batch: Batch) -> None:
        for instance in instances:
            clear_task_state(batch.transaction, instance)

    call.edit(clear)


@routes.get("/{key:path}", Role.VIEWER)
def get_task_state_store(call: Call, place: PlaceInPath, key: Key) -> Json:
    return _view(_find(call.tx, find_try(call, place), key))


@routes.put("/{key:path}", Role.OPERATOR, status=204)
def set_task_state_store(call: Call, place: PlaceInPath, key: Key, body: EntryBody) -> None:
    owner = _owner(find_try(call, place))

    def write(batch: Batch) -> None:
        if not batch.transaction.get(Run, *place.run):
            raise NotFoundError("The run has just been deleted.")
        until = batch.now + DEFAULT_RETENTION if body.expires_at == "default" else body.expires_at
        entry = TaskStateEntry(
            **owner, key=key, value=body.value, updated_at=batch.now, expires_at=until
        )
        batch.transaction.save(entry)

    call.edit(write)


@routes.patch("/{key:path}", Role.OPERATOR)
def patch_task_state_store(call: Call, place: PlaceInPath, key: Key, body: EntryPatch) -> None:
    instance = find_try(call, place)

    def write(batch: Batch) -> None:
        entry = _find(batch.transaction, instance, key)
        entry.value, entry.updated_at = body.value, batch.now
        batch.transaction.save(entry)

    call.edit(write)


@routes.delete("/{key:path}", Role.OPERATOR, status=204)
def delete_task_state_store(call: Call, place: PlaceInPath, key: Key) -> None:
    entries = TASK_STATE.all(call.tx, **_owner(find_try(call, place)), key=key)
    call.edit(lambda batch: batch.transaction.delete(*entries))


def _owner(instance: TaskInstance) -> dict[str, Any]:
    return instance.run_key._asdict() | instance.key._asdict()


def _find(tx: Transaction, instance: TaskInstance, key: str) -> TaskStateEntry:
    if not (entry := tx.get(TaskStateEntry, *instance.run_key, *instance.key, key)):
        raise NotFoundError(f"Task state store key {key!r} not found")
    return entry


def _view(entry: TaskStateEntry) -> Json:
    return {name: getattr(entry, name) for name in ("key", "value", "updated_at", "expires_at")}
