"""The SDK's end of the socket."""

import asyncio
import functools
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from airflow.sdk._shared.secrets_masker import _secrets_masker
from airflow.sdk.execution_time import comms
from msgspec import msgpack
from pydantic import TypeAdapter

from dexaflow.model.data import RETURN_KEY
from dexaflow.model.protocol import Argument, TaskWork
from dexaflow.runtime import tasks
from dexaflow.runtime.orders import NO_ANSWER, RunTask
from dexaflow.runtime.pushes import SurePushes
from dexaflow.runtime.sdk_patches import replaced

_ARGUMENT_READS = ("GetXCom", "GetXComListItem")
_USUAL_READ = {"key": RETURN_KEY, "include_prior_dates": False, "previous_iteration": False}
_FRESH_SECONDS = 0.1
"""A task that asks later than this may mean to see a change."""


class Comms(comms.CommsDecoder):
    _around: Callable[[], AbstractContextManager[None]] | None = None

    _work: TaskWork | None = None
    _fresh_until = 0.0
    _stays = False
    _sure_pushes: SurePushes | None = None

    def expect(self, order: RunTask) -> None:
        """The task's first reads are answered from the arguments that came with it."""
        self._work, self._fresh_until = order.work, time.monotonic() + _FRESH_SECONDS
        self._stays = order.stay
        self._sure_pushes = order.sure_pushes

    def send(self, msg: Any) -> Any:
        if argument := self._argument_for(msg):
            return _xcom_result(RETURN_KEY, msgpack.decode(argument.value))
        if unanswered := self._without_answer(msg):
            with self._thread_lock:
                self.socket.sendall(unanswered)
            return None
        if not self._around:
            return super().send(msg)
        with self._around():
            return super().send(msg)

    def around_requests(
        self, around: Callable[[], AbstractContextManager[None]]
    ) -> AbstractContextManager[None]:
        return replaced(self, "_around", around)

    def reset(self) -> None:
        """For the next task of a reused worker, which may have another event loop."""
        self._async_lock, self._loop_thread_id = asyncio.Lock(), None
        self.socket.setblocking(True)

    def _without_answer(self, msg: Any) -> bytes | None:
        """Its frame, if the task need not wait."""
        if type(msg) is comms.SetRenderedFields:
            return _unanswered(msg)
        if not (self._work and self._stays and self._loop_thread_id is None):
            return None
        if type(msg) is comms.SucceedTask:
            # The worker is then free again by the time that the next task is committed.
            return None if tasks.has_epilogue() else _unanswered(msg)
        if type(msg) is comms.SetXCom and msg.key == RETURN_KEY and (sure := self._sure_pushes):
            # Once, since only answers hold back a task that pushes in a loop.
            self._sure_pushes, frame = None, _unanswered(msg)
            return frame if sure.include(msg, len(frame), self._work.startup.ti) else None
        return None

    def _argument_for(self, msg: Any) -> Argument | None:
        work = self._work
        if not (work and work.arguments and msg.type in _ARGUMENT_READS):
            return None
        asked, ti = msg.model_dump(), work.startup.ti
        usual = _USUAL_READ | {"dag_id": ti.dag_id, "run_id": ti.run_id}
        is_usual = usual.items() <= asked.items() and asked.get("map_index") in (None, -1)
        if is_usual and time.monotonic() < self._fresh_until:
            for argument in work.arguments:
                if (argument.task_id, argument.index) == (asked["task_id"], asked.get("index")):
                    work.arguments.remove(argument)
                    return argument
        return None

    def _from_frame(self, frame: Any) -> Any:
        if frame.body and frame.body.get("type") == "XComResult":
            return _xcom_result(frame.body["key"], frame.body["value"])
        return super()._from_frame(frame)

    def _make_frame(self, msg: Any) -> Any:
        """With no trace context, which the agent has no use for."""
        return comms._RequestFrame(id=next(self.id_counter), body=request_body(msg))


def _unanswered(msg: Any) -> bytes:
    return bytes(comms._RequestFrame(NO_ANSWER, msg.model_dump()).as_bytes())


def _xcom_result(key: str, value: Any) -> Any:
    """With no validation, which the value has had on its way in, and which would copy it."""
    result = comms.XComResult(key=key, value=None)
    result.value = value
    return result


def new_comms(end: socket.socket) -> Comms:
    return Comms(socket=end, body_decoder=answers(), err_decoder=answers())


@functools.cache
def answers() -> TypeAdapter[Any]:
    return TypeAdapter(comms.ToTask)


def request_body(request: Any) -> dict[str, Any]:
    body: dict[str, Any] = request.model_dump()
    adapt = _secrets_masker().secret_mask_adapter if body["type"] == "MaskSecret" else None
    if adapt and isinstance(body["value"], str):
        # `[logging] secret_mask_adapter` is users' code, which the agent cannot run.
        forms = adapt(body["value"])
        body["value"] = [body["value"], *([forms] if isinstance(forms, str) else forms)]
    return body
