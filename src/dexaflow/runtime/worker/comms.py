"""The SDK's end of the socket."""

import asyncio
import functools
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from airflow.sdk._shared.secrets_masker import _secrets_masker
from airflow.sdk.execution_time import comms
from pydantic import TypeAdapter

from dexaflow.runtime.orders import NO_ANSWER
from dexaflow.runtime.sdk_patches import replaced


class Comms(comms.CommsDecoder):
    _around: Callable[[], AbstractContextManager[None]] | None = None

    def send(self, msg: Any) -> Any:
        if type(msg) is comms.SetRenderedFields:
            with self._thread_lock:
                self.socket.sendall(comms._RequestFrame(NO_ANSWER, msg.model_dump()).as_bytes())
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

    def _make_frame(self, msg: Any) -> Any:
        """With no trace context, which the agent has no use for."""
        return comms._RequestFrame(id=next(self.id_counter), body=request_body(msg))


def new_comms(end: socket.socket) -> Comms:
    return Comms(socket=end, body_decoder=_answers(), err_decoder=_answers())


@functools.cache
def _answers() -> TypeAdapter[Any]:
    return TypeAdapter(comms.ToTask)


def request_body(request: Any) -> dict[str, Any]:
    body: dict[str, Any] = request.model_dump()
    adapt = _secrets_masker().secret_mask_adapter if body["type"] == "MaskSecret" else None
    if adapt and isinstance(body["value"], str):
        # `[logging] secret_mask_adapter` is users' code, which the agent cannot run.
        forms = adapt(body["value"])
        body["value"] = [body["value"], *([forms] if isinstance(forms, str) else forms)]
    return body
