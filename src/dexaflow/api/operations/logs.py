"""Logs. Their lines are stored as they are sent, and are streamed without being parsed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated
from uuid import UUID

import msgspec
from fastapi import Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from dexaflow.api.call import Call
from dexaflow.api.finding import INSTANCE, RUN, PlaceInPath, find_run, find_try
from dexaflow.api.inputs import Count, accepted
from dexaflow.api.routing import NDJSON, Routes
from dexaflow.api.views import Json
from dexaflow.model.access import Role
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.logs import decode_lines, describe
from dexaflow.model.opaque import pack, unpack
from dexaflow.model.run import Callback, Deadline
from dexaflow.model.states import TaskState
from dexaflow.store import lookups
from dexaflow.store.browse.instances import has_execution
from dexaflow.store.logs import Extent

routes = Routes()

WHOLE_LOG_LIMIT = 64 << 20
"""Of a longer log only the end is sent, unless all is asked for: the UI loads whatever it gets."""
TAIL = 1 << 20

CALLBACKS_PAGE = "/ui/dags/{dag_id}/dagRuns/{dag_run_id}/callback_logs"

_CALLBACKS_ON_PAGE = 100
_NO_CALLBACKS = "No callback has run outside a task. Those of a task are in that task's log."
_SEGMENTS_IN_TOKEN = 8
_SMALL = 256 << 10
_NOT_RUN = {
    TaskState.SKIPPED: "The task was skipped, so it has no log.",
    TaskState.UPSTREAM_FAILED: "The task did not run, because a task upstream of it failed.",
}


@routes.get(INSTANCE + "/logs/{try_number}", Role.VIEWER)
def get_log(
    call: Call,
    place: PlaceInPath,
    try_number: Count,
    full_content: bool = False,
    token: str | None = None,
    tail_bytes: Annotated[int | None, Query(gt=0)] = None,
) -> Response:
    instance = find_try(call, place, try_number)
    # Asked before the log is measured: a process goes on writing after it has reported success.
    goes_on = instance.state is TaskState.DEFERRED or has_execution(call.tx, instance.id)
    logs = call.services.logs
    whole = logs.extents(instance.id)
    extents = _after(whole, token) if token else whole
    size = sum(extent.end - extent.start for extent in extents)
    notice = None
    if tail_bytes:
        extents = logs.tail(instance.id, extents, tail_bytes)
    elif size > WHOLE_LOG_LIMIT and not full_content:
        extents = logs.tail(instance.id, extents, TAIL)
        notice = (
            f"This log has {size >> 20:,} MiB, of which only the end is shown. "
            f"For all of it, get {call.request.url.include_query_params(full_content='true')}"
        )
    if not (whole or token or goes_on):
        notice = _NOT_RUN.get(instance.state, "This try has no log.")
    return _response(call, instance.id, extents, notice, _token(whole) if goes_on else None)


@routes.get(INSTANCE + "/externalLogUrl/{try_number}", Role.VIEWER)
def get_external_log_url(call: Call) -> None:
    raise UserError("Logs are kept by this server, and have no address elsewhere.")


@routes.get(RUN + "/callbacks", Role.VIEWER)
def get_callbacks(call: Call, dag_id: str, dag_run_id: str) -> Json:
    """Our own. It lists the callbacks that ran outside a task, each of which has a log."""
    found = lookups.callbacks(call.tx, find_run(call, dag_id, dag_run_id).key)
    views = [
        {
            "id": callback.id,
            "kind": callback.kind,
            "task_id": _task_of(callback),
            "state": callback.state,
            "created_at": callback.created_at,
        }
        for callback in found
    ]
    return {"callbacks": views, "total_entries": len(views)}


@routes.get(RUN + "/callbacks/{callback_id}/logs", Role.VIEWER)
@routes.get("/ui/dags/{dag_id}/dagRuns/{dag_run_id}/callbacks/{callback_id}/logs", Role.VIEWER)
def get_callback_logs(call: Call, dag_id: str, dag_run_id: str, callback_id: UUID) -> Response:
    found = call.tx.get(Callback, callback_id) or call.tx.get(Deadline, callback_id)
    if not found or (found.dag_id, found.run_id) != (dag_id, dag_run_id):
        raise NotFoundError(f"Run {dag_run_id!r} of Dag {dag_id!r} has no callback {callback_id}.")
    return _response(call, callback_id, call.services.logs.extents(callback_id), None, None)


@routes.get(CALLBACKS_PAGE, Role.VIEWER)
def get_callbacks_page(call: Call, dag_id: str, dag_run_id: str) -> Response:
    """The end of each log, as text. The UI's own tab has only the callbacks of deadlines."""
    logs, sections = call.services.logs, []
    found = lookups.callbacks(call.tx, find_run(call, dag_id, dag_run_id).key)
    for callback in found[-_CALLBACKS_ON_PAGE:]:
        end = logs.tail(callback.id, logs.extents(callback.id), _SMALL)
        lines = decode_lines(b"".join(logs.read(callback.id, end)))
        subject = _task_of(callback) or dag_id
        heading = (
            f"{callback.created_at:%Y-%m-%d %H:%M:%S} UTC, {subject}, {callback.kind} callback"
        )
        texts = (describe(line) for line in lines if not line.is_chatter)
        sections.append("\n".join([f"── {heading}: {callback.state}", *texts]))
    return PlainTextResponse("\n\n".join(sections) or _NO_CALLBACKS)


def _task_of(callback: Callback) -> str | None:
    return callback.task.task_id if callback.try_id and callback.task else None


def _response(
    call: Call, log_id: UUID, extents: Sequence[Extent], notice: str | None, token: str | None
) -> Response:
    blocks: Iterable[bytes] = call.services.logs.read(log_id, extents)
    if notice:
        blocks = chain([msgspec.json.encode({"event": notice}) + b"\n"], blocks)
    headers = {"Airflow-Continuation-Token": token} if token else None
    media_type = NDJSON if accepted(call.request, NDJSON) else "application/json"
    if media_type != NDJSON:
        blocks = _as_json(blocks, token)
    # Each block of a stream costs a hand-over between threads.
    if sum(extent.end - extent.start for extent in extents) < _SMALL:
        return Response(b"".join(blocks), headers=headers, media_type=media_type)
    return StreamingResponse(blocks, headers=headers, media_type=media_type)


def _as_json(blocks: Iterable[bytes], token: str | None) -> Iterator[bytes]:
    yield b'{"content":['
    for index, block in enumerate(blocks):
        yield (b"," if index else b"") + block[:-1].replace(b"\n", b",")
    yield b'],"continuation_token":' + msgspec.json.encode(token) + b"}"


def _token(extents: Sequence[Extent]) -> str:
    """How far the last few segments were read. Those before them have long been complete."""
    ends = {extent.segment: extent.end for extent in extents[-_SEGMENTS_IN_TOKEN:]}
    return pack(ends)


def _after(extents: Sequence[Extent], token: str) -> list[Extent]:
    try:
        ends = unpack(token, dict[str, int])
    except ValueError:
        raise UserError("The token is not a continuation_token of a log.") from None
    oldest = min(ends) if len(ends) >= _SEGMENTS_IN_TOKEN else ""
    return [
        Extent(segment, min(max(ends.get(segment, 0), 0), end), end)
        for segment, _, end in extents
        if segment >= oldest
    ]
