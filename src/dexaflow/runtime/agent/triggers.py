"""Triggers. Those of one codebase share a worker, which lives only while there are some."""

import asyncio
import logging
import signal
from uuid import UUID

from dexaflow.model.protocol import Start, Stop, TriggerFired, TriggerWork
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.runtime.agent.execution import Execution
from dexaflow.runtime.agent.masker import Masker
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.requests import Frame, MaskSecret
from dexaflow.runtime.agent.site import Site
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import (
    NO_REQUEST,
    OWNER_KEY,
    CancelTrigger,
    HostTriggers,
    Loaded,
    Stamps,
    StartTrigger,
    TriggerEnded,
    frame,
    unchanged,
)

_LINGER_SECONDS = 10.0
_MOST_CRASHES = 3


class _Host:
    def __init__(self, site: Site, worker: Worker) -> None:
        self.worker = worker
        self.masker = Masker(site.settings, site.codebase.environ)
        """One for all its triggers, since they share their memory."""
        self.masker.learn(worker.secrets)
        self._triggers: dict[str, TriggerExecution] = {}
        self._stamps: Stamps = {}
        self._closed = False
        self._timer: asyncio.TimerHandle | None = None
        worker.attendant = self
        worker.order(HostTriggers())
        worker.listen()
        self._linger()

    @property
    def takes_more(self) -> bool:
        """After an edit to a trigger's code, new triggers get a new worker."""
        return not self._closed and unchanged(self._stamps)

    def add(self, trigger: "TriggerExecution") -> None:
        self._triggers[str(trigger.id)] = trigger

    def remove(self, trigger: "TriggerExecution") -> None:
        self.worker.drain_output()
        del self._triggers[str(trigger.id)]
        if not self._triggers:
            self._linger()

    def on_frame(self, worker: Worker, received: Frame) -> None:
        if isinstance(received.body, Loaded):
            self._stamps |= received.body.stamps
        elif isinstance(received.body, MaskSecret):
            self.masker.add(received.body.value, received.body.name)
            worker.reply(received.id)
        elif trigger := self._owner(received.execution_id):
            trigger.on_frame(worker, received)
        elif received.id != NO_REQUEST:
            worker.refuse(received.id, ErrorResponse.rejection("The trigger that asks has ended."))

    def on_lines(self, lines: list[Line]) -> None:
        for line in lines:
            if trigger := self._triggers.get(line.pop(OWNER_KEY, "")):
                trigger.on_lines([line])
            else:
                logging.warning("A trigger's process says: %s", self.masker.text(line["event"]))

    def on_exit(self, worker: Worker, exit: Exit) -> None:
        self._closed = True
        for trigger in self._triggers.values():
            trigger.finish(exit)

    def _owner(self, execution_id: UUID | None) -> "TriggerExecution | None":
        """A thread that a trigger has started does not say whose it is. Any can read for it."""
        if execution_id:
            return self._triggers.get(str(execution_id))
        return next(iter(self._triggers.values()), None)

    def _linger(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if not self._triggers:
            self._closed = True
            self.worker.signal(signal.SIGKILL)


class TriggerHosts:
    def __init__(self) -> None:
        self._hosts: dict[Site, _Host] = {}
        self._starting = asyncio.Lock()

    async def host_for(self, site: Site) -> _Host:
        async with self._starting:
            if site not in self._hosts or not self._hosts[site].takes_more:
                self._hosts[site] = _Host(site, await site.fresh_worker())
            return self._hosts[site]

    def forget(self, site: Site) -> None:
        self._hosts.pop(site, None)


class TriggerExecution(Execution):
    def __init__(self, start: Start, work: TriggerWork, site: Site, hosts: TriggerHosts) -> None:
        super().__init__(start, site)
        # Encoded, it takes a third of the memory, and thousands may wait for days.
        self._order = frame(NO_REQUEST, StartTrigger(self.id, work))
        self._is_watcher = work.startup is None
        self._hosts = hosts
        self._host: _Host | None = None
        self._ended: asyncio.Future[TriggerEnded | Exit] | None = None
        self._has_fired = False

    async def perform(self) -> str | None:
        """A trigger must be safe to start again, so one whose process dies gets another."""
        for _ in range(_MOST_CRASHES):
            outcome = await self._run_on(await self._hosts.host_for(self.site))
            if isinstance(outcome, TriggerEnded):
                return outcome.failure
            if self.stop_reason or (self._has_fired and not self._is_watcher):
                return None
            self.note(f"The process that ran this trigger {outcome}.", "warning")
        return f"The process that ran this trigger has died {_MOST_CRASHES} times."

    def stop(self, stop: Stop) -> None:
        if not self._host:
            super().stop(stop)
        elif not self.stop_reason:
            self.stop_reason = stop.reason
            self._host.worker.order(CancelTrigger(self.id, stop.calls_off))
            self.later(self.site.settings.killed_task_cleanup_time, self.finish, TriggerEnded(None))

    def on_frame(self, worker: Worker, received: Frame) -> None:
        match received.body:
            case TriggerFired() as fired:
                self._has_fired = True
                worker.drain_output()
                self._outbox.write(self.id, fired)
                self._outbox.flush()
            case TriggerEnded() as ended:
                self.finish(ended)
            case _:
                super().on_frame(worker, received)

    def finish(self, outcome: TriggerEnded | Exit) -> None:
        if self._ended and not self._ended.done():
            self._ended.set_result(outcome)

    async def _run_on(self, host: _Host) -> TriggerEnded | Exit:
        self._host, self.masker = host, host.masker
        self._ended = self._loop.create_future()
        host.add(self)
        host.worker.channel.send(self._order)
        self.started(host.worker.pid)
        try:
            return await self._ended
        finally:
            self._host = None
            host.remove(self)
