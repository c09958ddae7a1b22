"""XComs. Their values pass through as the bytes that the task sent."""

from msgspec import Raw, ValidationError, msgpack, structs

from dexaflow.model.data import BRANCH_KEY, RETURN_KEY, XCom
from dexaflow.model.errors import UserError
from dexaflow.model.events import MapLengthPushed, Reported
from dexaflow.model.run import Branch, TaskInstance
from dexaflow.model.sdk.reads import (
    GetXCom,
    GetXComCount,
    GetXComListItem,
    GetXComSequenceItem,
    GetXComSequenceSlice,
    XComRead,
)
from dexaflow.model.sdk.refusal import ErrorResponse, ErrorType
from dexaflow.model.sdk.writes import DeleteXCom, SetXCom, XComWrite
from dexaflow.scheduler.requests.dispatch import (
    Caller,
    Response,
    answer,
    checked_key,
    perform,
    response,
)
from dexaflow.store import xcoms
from dexaflow.store.xcoms import XComSource


@answer.register
def _get(request: GetXCom, caller: Caller) -> Response:
    source = structs.replace(_source(request, caller), map_index=_index(request.map_index))
    pushed = xcoms.latest_value(caller.batch.transaction, source)
    if pushed and pushed.iteration and source.iteration is None:
        raise UserError(
            f"Task {request.task_id!r} is in a loop, and has a value for each iteration. "
            "Pull it without map_indexes to get them all."
        )
    return response("XComResult", key=request.key, value=pushed and Raw(pushed.value))


@answer.register
def _count(request: GetXComCount, caller: Caller) -> Response:
    holders = caller.batch.state.sequences.holders(
        caller.batch.transaction, _source(request, caller)
    )
    return response("XComCountResponse", len=len(holders))


@answer.register
def _item(request: GetXComSequenceItem, caller: Caller) -> Response:
    found = _slice(request, slice(request.offset, request.offset + 1 or None), caller)
    if not found:
        return ErrorResponse(ErrorType.XCOM_NOT_FOUND, structs.asdict(request))
    return response("XComSequenceIndexResult", root=found[0])


@answer.register
def _items(request: GetXComSequenceSlice, caller: Caller) -> Response:
    wanted = slice(request.start, request.stop, request.step or 1)
    return response("XComSequenceSliceResult", root=_slice(request, wanted, caller))


@answer.register
def _list_item(request: GetXComListItem, caller: Caller) -> Response:
    source = structs.replace(_source(request, caller), map_index=-1)
    found = caller.batch.state.sequences.item(caller.batch.transaction, source, request.index)
    return response("XComResult", key=request.key, value=found)


@perform.register
def _set(request: SetXCom, caller: Caller) -> None:
    batch, instance = caller.batch, _writer(request, caller)
    if not checked_key(request.key):
        raise UserError("An XCom's key must not be empty.")
    if request.mapped_length is not None and request.key == RETURN_KEY:
        if request.mapped_length > (most := batch.state.settings.max_map_length):
            raise UserError(
                f"Task {request.task_id!r} returned {request.mapped_length:,} items to map over, "
                f"and the limit is {most:,}. Raise [core] max_map_length, or map over batches."
            )
        batch.tell(Reported(caller.id, MapLengthPushed(request.mapped_length)))
    elif request.key == RETURN_KEY and instance.map_index >= 0:
        batch.tell(Reported(caller.id, MapLengthPushed(1)))
    if request.key == BRANCH_KEY:
        batch.tell(Reported(caller.id, _branch(request.value)))
    batch.save(
        XCom(
            try_id=instance.id,
            key=request.key,
            value=bytes(request.value),
            is_dag_result=request.dag_result,
            at=batch.now,
        )
    )
    batch.state.sequences.forget_task(instance)


@perform.register
def _delete(request: DeleteXCom, caller: Caller) -> None:
    instance = _writer(request, caller)
    xcoms.delete(caller.batch.transaction, instance.id, request.key)
    caller.batch.state.sequences.forget_task(instance)


def _slice(request: XComRead, wanted: slice, caller: Caller) -> list[Raw]:
    transaction, source = caller.batch.transaction, _source(request, caller)
    if wanted == slice(None, None, 1):
        return [Raw(pushed.value) for pushed in xcoms.values(transaction, source)]
    holders = caller.batch.state.sequences.holders(transaction, source)[wanted]
    values = xcoms.values_of(transaction, holders, request.key)
    return [Raw(values[try_id]) for try_id in holders if try_id in values]


def _source(request: XComRead, caller: Caller) -> XComSource:
    return XComSource(
        dag_id=request.dag_id,
        run_id=request.run_id,
        task_id=request.task_id,
        key=request.key,
        iteration=_shared_iteration(request, caller),
        include_prior_dates=request.include_prior_dates,
    )


def _shared_iteration(request: XComRead, caller: Caller) -> int | None:
    """Inside a loop, a task sees one iteration of the loop's other tasks."""
    reader = caller.batch.engine.instance_of(caller.id)
    if reader and reader.iteration and reader.run_key == (request.dag_id, request.run_id):
        spec = caller.batch.engine.version(reader.version_id).spec
        if spec.loop_of(reader.task_id) == spec.loop_of(request.task_id):
            if request.include_prior_dates:
                raise UserError("include_prior_dates does not work for a task in a loop.")
            return reader.iteration - request.previous_iteration
    if request.previous_iteration:
        raise UserError("Only a task of the same loop can read the previous iteration.")
    return None


def _writer(request: XComWrite, caller: Caller) -> TaskInstance:
    own = caller.own_try()
    target = (request.dag_id, request.run_id, request.task_id, _index(request.map_index))
    if target != (own.dag_id, own.run_id, own.task_id, own.map_index):
        raise UserError(f"A task can change only its own XComs, not those of {request.task_id!r}.")
    return own


def _index(map_index: int | None) -> int:
    return -1 if map_index is None else map_index


def _branch(value: Raw) -> Branch:
    try:
        return msgpack.decode(value, type=Branch)
    except ValidationError as error:
        raise UserError(f"The XCom key {BRANCH_KEY!r} is kept for branching: {error}") from None
