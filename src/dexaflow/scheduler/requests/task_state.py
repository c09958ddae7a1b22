"""The task state store, which a task instance keeps across its tries."""

from dexaflow.model.data import TaskStateEntry
from dexaflow.model.run import TaskInstance
from dexaflow.model.sdk.reads import GetTaskStateStore
from dexaflow.model.sdk.refusal import ErrorResponse, ErrorType
from dexaflow.model.sdk.writes import ClearTaskStateStore, DeleteTaskStateStore, SetTaskStateStore
from dexaflow.model.states import TaskState
from dexaflow.scheduler.requests.dispatch import (
    Caller,
    Response,
    answer,
    checked_key,
    checked_state,
    perform,
    response,
)
from dexaflow.store import lookups


@answer.register
def _get(request: GetTaskStateStore, caller: Caller) -> Response:
    entry = _entry(caller, caller.own_try(request.ti_id), request.key)
    if entry is None or (entry.expires_at and entry.expires_at <= caller.batch.now):
        return ErrorResponse(ErrorType.TASK_STORE_NOT_FOUND, {"key": request.key})
    return response("TaskStateStoreResult", value=entry.value)


@perform.register
def _set(request: SetTaskStateStore, caller: Caller) -> None:
    instance = caller.own_try(request.ti_id)
    entry = TaskStateEntry(
        **instance.run_key._asdict(),
        **instance.key._asdict(),
        key=checked_key(request.key),
        value=checked_state(request.value),
        updated_at=caller.batch.now,
        expires_at=request.expires_at,
    )
    caller.batch.save(entry)


@perform.register
def _delete(request: DeleteTaskStateStore, caller: Caller) -> None:
    if entry := _entry(caller, caller.own_try(request.ti_id), request.key):
        caller.batch.transaction.delete(entry)


@perform.register
def _clear(request: ClearTaskStateStore, caller: Caller) -> None:
    lookups.clear_task_state(caller.batch.transaction, caller.own_try(request.ti_id))


def clear_after_success(caller: Caller) -> None:
    """`[state_store] clear_on_success`. A try that was cleared or marked has not succeeded."""
    instance = caller.batch.engine.instance_of(caller.id)
    if instance and instance.state is TaskState.SUCCESS:
        lookups.clear_task_state(caller.batch.transaction, instance)


def _entry(caller: Caller, instance: TaskInstance, key: str) -> TaskStateEntry | None:
    return caller.batch.transaction.get(TaskStateEntry, *instance.run_key, *instance.key, key)
