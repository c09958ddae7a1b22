"""XComs. The paths of one take the rest of the URL, since a key may have slashes."""

from typing import Annotated, Any
from uuid import UUID

import msgspec
from pydantic import Field

from dexaflow.api.call import Call
from dexaflow.api.finding import INSTANCE, Place, PlaceInPath, find_try, named
from dexaflow.api.inputs import Body, Index, PlainValue
from dexaflow.api.queries import across_dags
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.api.views.xcoms import described, xcom_view
from dexaflow.model.access import Role
from dexaflow.model.data import LONGEST_KEY, XCom
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import RunKey, TaskInstance
from dexaflow.scheduler.batch import Batch
from dexaflow.store import Transaction
from dexaflow.store.browse.instances import LOOP_XCOM_PREFIX, XCOMS, surroundings

routes = Routes(INSTANCE + "/xcomEntries")


class XComUpdate(Body):
    value: PlainValue
    map_index: Index = -1
    region_id: UUID | None = None
    region_index: Index | None = None


class XComCreate(XComUpdate):
    key: Annotated[str, Field(min_length=1, max_length=LONGEST_KEY)]


@routes.get("", Role.VIEWER)
def get_xcom_entries(call: Call, dag_id: str, dag_run_id: str, task_id: str) -> Json:
    query = call.query(
        XCOMS, dag_id=named(dag_id), run_id=named(dag_run_id), task_id=named(task_id)
    )
    page = XCOMS.page(call.tx, query if named(dag_id) else across_dags(query, "id"))
    around = surroundings(call.tx, list({each.instance.id for each in page.items}))
    views = [
        xcom_view(instance, around[instance.id], key, at)
        for instance, key, at in page.items
        if instance.id in around
    ]
    return collection("xcom_entries", views, page)


@routes.get("/{xcom_key:path}", Role.VIEWER)
def get_xcom_entry(
    call: Call,
    place: PlaceInPath,
    xcom_key: str,
    deserialize: bool = False,
    stringify: bool = False,
) -> Json:
    instance = find_try(call, place)
    xcom = _find(call.tx, instance, xcom_key)
    value = msgspec.msgpack.decode(xcom.value)
    value = described(_parsed(value)) if deserialize else value
    return _view(call, instance, xcom, str(value) if stringify and value is not None else value)


@routes.post("", Role.OPERATOR, status=201)
def create_xcom_entry(
    call: Call, dag_id: str, dag_run_id: str, task_id: str, body: XComCreate
) -> Json:
    return _write(call, RunKey(dag_id, dag_run_id), task_id, body.key, body)


@routes.patch("/{xcom_key:path}", Role.OPERATOR)
def update_xcom_entry(
    call: Call, dag_id: str, dag_run_id: str, task_id: str, xcom_key: str, body: XComUpdate
) -> Json:
    return _write(call, RunKey(dag_id, dag_run_id), task_id, xcom_key, body)


@routes.delete("/{xcom_key:path}", Role.OPERATOR, status=204)
def delete_xcom_entry(call: Call, place: PlaceInPath, xcom_key: str) -> None:
    instance = find_try(call, place)
    call.edit(lambda batch: batch.transaction.delete(_find(batch.transaction, instance, xcom_key)))


def _parsed(value: Any) -> Any:
    """The UI writes whatever is typed into it as a string."""
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _find(tx: Transaction, instance: TaskInstance, key: str) -> XCom:
    if not (xcom := tx.get(XCom, instance.id, key)):
        raise NotFoundError(f"XCom entry with key: `{key}` not found")
    return xcom


def _write(call: Call, run: RunKey, task_id: str, key: str, body: XComUpdate) -> Json:
    if key.startswith(LOOP_XCOM_PREFIX):
        raise UserError(f"Keys that start with {LOOP_XCOM_PREFIX} are kept for loops.")
    value = msgspec.msgpack.encode(body.value)
    if len(value) > (most := call.settings.max_xcom_bytes):
        raise UserError(f"The value has {len(value):,} bytes, and an XCom may have {most:,}.")
    instance = find_try(
        call, Place(run, task_id, body.map_index, body.region_id, body.region_index)
    )

    def write(batch: Batch) -> XCom:
        tx = batch.transaction
        if not isinstance(body, XComCreate):
            xcom = msgspec.structs.replace(_find(tx, instance, key), value=value, at=batch.now)
        elif tx.get(XCom, instance.id, key):
            raise ConflictError(f"The task instance already has an XCom with the key {key!r}.")
        elif not tx.get(TaskInstance, instance.id):
            raise NotFoundError("The task instance has just been deleted.")
        else:
            xcom = XCom(try_id=instance.id, key=key, value=value, at=batch.now)
        tx.save(xcom)
        return xcom

    return _view(call, instance, call.edit(write), body.value)


def _view(call: Call, instance: TaskInstance, xcom: XCom, value: Any) -> Json:
    others = surroundings(call.tx, [instance.id])[instance.id]
    return xcom_view(instance, others, xcom.key, xcom.at) | {"value": value}
