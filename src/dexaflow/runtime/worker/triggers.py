"""Runs triggers, all in one event loop."""

import asyncio
import itertools
import selectors
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Sized
from contextlib import AbstractContextManager, aclosing, suppress
from typing import Any
from uuid import UUID

import greenback
import structlog
from airflow.sdk import Asset
from airflow.sdk._shared.module_loading import import_string
from airflow.sdk.api.datamodels._generated import HITLDetailResponse, TaskInstance
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms
from airflow.sdk.execution_time.context import AssetStateStoreAccessors
from airflow.sdk.serde import deserialize, serialize
from airflow.triggers.base import BaseTaskEndEvent, BaseTrigger, TriggerEvent
from msgspec import Raw, Struct, msgpack, structs

from dexaflow.model.protocol import TriggerFired, TriggerWork
from dexaflow.model.sdk.startup import TryIdentity
from dexaflow.model.states import TaskState
from dexaflow.runtime.orders import (
    HEADER_SIZE,
    NO_REQUEST,
    CancelTrigger,
    Loaded,
    StartTrigger,
    TriggerEnded,
    frame,
)
from dexaflow.runtime.worker import logs
from dexaflow.runtime.worker.boot import users_modules
from dexaflow.runtime.worker.comms import answers, request_body
from dexaflow.runtime.worker.portal import with_portal

_ON_KILL_SECONDS = 30.0
_LATENESS_FOR_EACH = 10e-6
_IDENTITY = set(TryIdentity.__struct_fields__)

_TalkingTo = Callable[[Any], AbstractContextManager[None]]

log = structlog.get_logger(logger_name="airflow.triggerer")


class _Received(Struct, array_like=True):
    id: int
    body: Raw
    error: dict[str, Any] | None = None


def host_triggers(end: socket.socket, dags_folder: str, talking_to: _TalkingTo) -> None:
    """Until the agent hangs up. `talking_to` makes the SDK use the comms that it is given."""
    selector = _LateSelector()
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
        runner.run(_serve(end, dags_folder, talking_to, selector))


class _LateSelector(selectors.DefaultSelector):
    """Waking costs more than most triggers' polls, so timers that are due soon go off together."""

    triggers: Sized = ()

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return super().select(timeout and timeout + _LATENESS_FOR_EACH * len(self.triggers))


async def _serve(
    end: socket.socket, dags_folder: str, talking_to: _TalkingTo, selector: _LateSelector
) -> None:
    reader, writer = await asyncio.open_connection(sock=end)
    requests = _Requests(writer)
    host = _Host(requests, dags_folder)
    selector.triggers = host.running
    with talking_to(requests), suppress(asyncio.IncompleteReadError, OSError):
        while True:
            size = int.from_bytes(await reader.readexactly(HEADER_SIZE), "big")
            received = msgpack.decode(await reader.readexactly(size), type=_Received)
            if received.id == NO_REQUEST:
                host.obey(msgpack.decode(received.body, type=StartTrigger | CancelTrigger))
            else:
                requests.answered(received)


class _Requests:
    """The SDK's comms, for many callers at once: coroutines, their sync calls, and threads."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._ids = itertools.count()
        self._pending: dict[int, asyncio.Future[_Received]] = {}

    def tell(self, notice: Struct) -> None:
        self._writer.write(frame(NO_REQUEST, notice, None, logs.owner.get()))

    def send(self, msg: Any) -> Any:
        if threading.get_ident() == self._thread:
            return greenback.await_(self.asend(msg))
        return asyncio.run_coroutine_threadsafe(self.asend(msg), self._loop).result()

    async def asend(self, msg: Any) -> Any:
        if asyncio.get_running_loop() is not self._loop:
            handed_over = asyncio.run_coroutine_threadsafe(self.asend(msg), self._loop)
            return await asyncio.wrap_future(handed_over)
        request = comms._RequestFrame(next(self._ids), request_body(msg), None, logs.owner.get())
        self._writer.write(request.as_bytes())
        self._pending[request.id] = self._loop.create_future()
        received = await self._pending[request.id]
        if received.error:
            raise AirflowRuntimeError(error=answers().validate_python(received.error))
        body = msgpack.decode(received.body)
        if isinstance(msg, comms.GetHITLDetailResponse | comms.UpdateHITLDetail):
            return HITLDetailResponse.model_validate(body)
        return body and answers().validate_python(body)

    def answered(self, received: _Received) -> None:
        if not (waiting := self._pending.pop(received.id)).done():
            waiting.set_result(received)


class _Host:
    def __init__(self, requests: _Requests, dags_folder: str) -> None:
        self._requests = requests
        self._dags_folder = dags_folder
        self.running: dict[UUID, asyncio.Task[None]] = {}
        self._called_off: set[UUID] = set()
        self._unstarted: dict[UUID, TriggerWork] = {}
        """Here, and not in an argument, so that nothing keeps it while the trigger waits."""
        self._module_count = len(sys.modules)

    def obey(self, order: StartTrigger | CancelTrigger) -> None:
        execution_id = order.execution_id
        if isinstance(order, StartTrigger):
            self._unstarted[execution_id] = order.work
            self.running[execution_id] = asyncio.create_task(self._attend(execution_id))
        elif task := self.running.get(execution_id):
            if order.call_on_kill:
                self._called_off.add(execution_id)
            # A task that is cancelled before its first step would never report its end.
            asyncio.get_running_loop().call_soon(task.cancel)

    async def _attend(self, execution_id: UUID) -> None:
        logs.owner.set(str(execution_id))
        failure = None
        try:
            await with_portal(self._run(execution_id))
        except asyncio.CancelledError:
            log.info("Trigger cancelled")
        except BaseException as error:
            log.exception("Trigger failed")
            failure = "".join(traceback.format_exception(error))
        finally:
            del self.running[execution_id]
            self._called_off.discard(execution_id)
        self._requests.tell(TriggerEnded(failure))

    async def _run(self, execution_id: UUID) -> None:
        trigger = _inflate(self._unstarted.pop(execution_id))
        trigger.trigger_id = execution_id.int >> 96
        if (added := len(sys.modules) - self._module_count) > 0:
            self._module_count += added
            self._requests.tell(Loaded(users_modules(self._dags_folder, newest=added)))
        log.info("Trigger starting", trigger=type(trigger).__name__)
        try:
            await self._relay(trigger, trigger.task_instance)
        except asyncio.CancelledError:
            if execution_id in self._called_off:
                await _call_off(trigger)
            raise
        finally:
            with suppress(Exception):
                await trigger.cleanup()

    async def _relay(self, trigger: Any, ti: Any) -> None:
        """A task waits for one event. An asset's watcher, which has no `ti`, goes on."""
        has_fired = False
        async with aclosing(trigger.run()) as events:
            async for event in events:
                log.info("Trigger fired event")
                self._requests.tell(await self._report(event, ti))
                has_fired = True
                if ti:
                    break
        if not has_fired:
            raise RuntimeError("The trigger ended without yielding an event.")

    async def _report(self, event: Any, ti: Any) -> TriggerFired:
        if not isinstance(event, TriggerEvent):
            raise TypeError(f"A trigger must yield a TriggerEvent, and this one gave {event!r}.")
        if not (isinstance(event, BaseTaskEndEvent) and ti):
            # On Airflow, too, a payload passes through MessagePack, and loses its finer types.
            sent = comms._new_encoder().encode(event.model_dump()["payload"])
            return TriggerFired(serialize(msgpack.decode(sent)))
        own = {name: getattr(ti, name) for name in ("dag_id", "run_id", "task_id", "map_index")}
        for key, value in (event.xcoms or {}).items():
            await self._requests.asend(comms.SetXCom(key=key, value=value, **own))
        return TriggerFired(None, TaskState(event.task_instance_state.value))


def _inflate(work: TriggerWork) -> Any:
    kind = import_string(work.classpath)
    if not (isinstance(kind, type) and issubclass(kind, BaseTrigger)):
        raise TypeError(f"{work.classpath} is not a subclass of BaseTrigger.")
    trigger = kind(**deserialize(work.kwargs))
    trigger.triggerer_job_id, trigger.timeout_after = None, work.timeout_at
    if work.startup:
        fields = structs.asdict(work.startup.ti)
        trigger.task_instance = TaskInstance.model_construct(_IDENTITY, **fields)
    if work.assets:
        watched = [Asset(name=asset.name, uri=asset.uri) for asset in work.assets]
        trigger.asset_state_store = AssetStateStoreAccessors(inlets=watched)
    return trigger


async def _call_off(trigger: Any) -> None:
    try:
        async with asyncio.timeout(_ON_KILL_SECONDS):
            await trigger.on_kill()
    except Exception:
        log.exception("The trigger's on_kill failed")
