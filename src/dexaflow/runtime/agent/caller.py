"""What executions and jobs have in common: they use a worker, and answer the SDK for it."""

import asyncio
import signal
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from msgspec import Raw, Struct, structs

from dexaflow.model.protocol import Answer
from dexaflow.model.sdk.reads import GetHITLDetailResponse, ReadRequest
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.model.sdk.writes import (
    CreateHITLDetailPayload,
    SetXCom,
    UpdateHITLDetail,
    WriteRequest,
)
from dexaflow.runtime.agent.masker import Masker
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.requests import (
    Frame,
    MaskSecret,
    Oversized,
    ResendLoggingFD,
    Unreadable,
)
from dexaflow.runtime.agent.site import Site
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import NO_REQUEST, TimeLimit, frame

_OK = {"type": "OKResponse", "ok": True}
_TIME_FOR_A_TRACEBACK = 1.0

NoticeT = TypeVar("NoticeT", bound=Struct)


class Caller:
    def __init__(self, caller_id: UUID, site: Site) -> None:
        self.id = caller_id
        self.site = site
        self.masker = Masker(site.settings, site.codebase.environ)
        self.worker: Worker | None = None
        self.import_timeout: float | None = None
        """Set once an import has run past it."""
        self._loop = asyncio.get_running_loop()
        self._outbox = site.outbox
        self._reply: asyncio.Future[Any] | None = None
        self._import_timer: asyncio.TimerHandle | None = None

    def attend(self, worker: Worker) -> None:
        self.worker, worker.attendant = worker, self
        self.masker.learn(worker.secrets)

    def release(self, worker: Worker) -> None:
        """The worker lives on, with the secrets that it has been given."""
        worker.drain_output()
        self.worker, worker.attendant, worker.secrets = None, None, self.masker.secrets

    async def obey(self, order: Struct, answer: type[NoticeT]) -> NoticeT | Exit:
        """Give the worker an order, and wait for its answer or its end."""
        assert self.worker
        if self.worker.exit:
            return self.worker.exit
        self._reply = self._loop.create_future()
        self.worker.order(order)
        reply = await self._reply
        assert isinstance(reply, answer | Exit)
        return reply

    def on_lines(self, lines: list[Line]) -> None:
        raise NotImplementedError

    def on_exit(self, worker: Worker, exit: Exit) -> None:
        self._limit_import(worker, None)
        self._resolve(exit)

    def on_frame(self, worker: Worker, received: Frame) -> None:
        request_id = received.id
        match request := received.body:
            case TimeLimit(seconds):
                self._limit_import(worker, seconds)
            case notice if request_id == NO_REQUEST:
                self._resolve(notice)
            case MaskSecret(value, name):
                self.masker.add(value, name)
                worker.reply(request_id)
            case ResendLoggingFD():
                worker.send_log_pipe(request_id)
            case _ if reason := self._objection(request):
                worker.refuse(request_id, ErrorResponse.rejection(reason))
            case _ if isinstance(request, ReadRequest):
                self.read(request, partial(_pass_on, worker, request_id))
            case _ if isinstance(request, WriteRequest):
                self.write(worker, request_id, request)
            case _:
                reason = f"Only a task can send {type(request).__name__}."
                worker.refuse(request_id, ErrorResponse.rejection(reason))

    def read(self, request: ReadRequest, on_answer: Callable[[Answer], None]) -> None:
        self._outbox.read(self.id, request, on_answer)

    def write(self, worker: Worker, request_id: int, request: WriteRequest) -> None:
        def acknowledged(refusal: ErrorResponse | None) -> None:
            if refusal:
                worker.refuse(request_id, refusal)
            elif isinstance(request, UpdateHITLDetail):
                asked = GetHITLDetailResponse(ti_id=request.ti_id)
                self.read(asked, partial(_pass_on, worker, request_id))
            elif isinstance(request, CreateHITLDetailPayload):
                echo = structs.asdict(request) | {"type": "HITLDetailRequestResult"}
                worker.reply(request_id, echo)
            else:
                worker.reply(request_id, _OK)

        self._outbox.write(self.id, request, acknowledged)
        self._outbox.flush()

    def _objection(self, request: object) -> str | None:
        limit = self.site.settings.max_xcom_bytes
        match request:
            case Unreadable(reason):
                return reason
            case Oversized(size):
                what = "A value"
            case SetXCom(key=key, value=Raw() as value) if (size := len(value)) > limit:
                what = f"The XCom {key!r}"
            case _:
                return None
        return (
            f"{what} has {size:,} bytes, and the limit for an XCom is {limit:,}. "
            "Pass a path or a URL in its place, or raise DEXAFLOW_MAX_XCOM_BYTES."
        )

    def _resolve(self, reply: object) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(reply)

    def _limit_import(self, worker: Worker, seconds: float | None) -> None:
        if self._import_timer:
            self._import_timer.cancel()
        if seconds is not None:
            self._import_timer = self._loop.call_later(seconds, self._end_import, worker, seconds)

    def _end_import(self, worker: Worker, seconds: float) -> None:
        """On SIGUSR2 a worker writes where it is, and dies. That works even inside C code."""
        self.import_timeout = seconds
        worker.signal(signal.SIGUSR2, group=False)
        self._loop.call_later(_TIME_FOR_A_TRACEBACK, worker.signal, signal.SIGKILL)

    def import_failure(self, exit: Exit) -> str:
        if self.import_timeout is None:
            return f"The import {exit}."
        return (
            f"The import took longer than {self.import_timeout:g} s. Move slow work into a task, "
            "or raise [core] dagbag_import_timeout."
        )


def _pass_on(worker: Worker, request_id: int, answer: Answer) -> None:
    fields = (None, answer.body) if answer.raises else (answer.body,)
    worker.channel.send(frame(request_id, *fields))
