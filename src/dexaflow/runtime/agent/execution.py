"""What every execution has: a log, a first report and a last one, and a way to be stopped."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from msgspec import json

from dexaflow.model.errors import UserError
from dexaflow.model.logs import OURS
from dexaflow.model.protocol import CallbackWork, Exited, Start, Started, Stop
from dexaflow.model.sdk.writes import Result
from dexaflow.runtime.agent.caller import Caller
from dexaflow.runtime.agent.output import LONGEST_LINE, Line, new_line
from dexaflow.runtime.agent.site import Site
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import Idle, RunCallback

LARGEST_LOG = 1024**3
_UNWATCHED_SECONDS = 0.02
"""A short task's output is read in one go when it ends. Each line would otherwise wake us."""

_encoder = json.Encoder()


class Execution(Caller):
    def __init__(self, start: Start, site: Site) -> None:
        super().__init__(start.execution_id, site)
        self.result: Result | None = None
        self.stop_reason: str | None = None
        self.crowding = 1.0
        """How many times longer than usual a short task takes, for sharing the processors."""
        self._log = site.outbox.open_log(start.log_id, start.execution_id)
        self._log_size = 0
        self._timers: list[asyncio.TimerHandle] = []
        self._task: asyncio.Task[object] | None = None
        self._has_started = False

    async def run(self) -> Exited:
        """Its last report, by when the whole log has gone ahead of it."""
        failure = await self._attempt()
        for timer in self._timers:
            timer.cancel()
        self._log.on_relief = None
        self._log.close()
        if not self._log.fits_next_frame:
            await self._log.stored
        failure = failure and self.masker.text(failure)
        return Exited(datetime.now(UTC), self.result, None if self.result else failure)

    async def perform(self) -> str | None:
        """Do the work, and say why it failed, if it did."""
        raise NotImplementedError

    def stop(self, stop: Stop) -> None:
        self.end(stop.reason, self.site.settings.killed_task_cleanup_time)

    def end(self, reason: str, grace: float) -> None:
        """SIGTERM now, and SIGKILL when the grace is over."""
        if not self.stop_reason:
            self.stop_reason = reason
            self.note(reason, "warning")
            if worker := self.worker:
                worker.signal(signal.SIGTERM)
                worker.signal(signal.SIGURG, group=False)
            elif self._task:
                self._task.cancel()
        if self.worker:
            self.later(grace, self.worker.signal, signal.SIGKILL)

    def started(self, pid: int) -> None:
        if not self._has_started:
            self._has_started = True
            self._outbox.write(self.id, Started(datetime.now(UTC), pid))

    def attend(self, worker: Worker) -> None:
        super().attend(worker)
        self.later(_UNWATCHED_SECONDS * self.crowding, self._listen)

    def later(self, seconds: float, function: Callable[..., object], *arguments: object) -> None:
        """Unless the execution is over by then."""
        self._timers.append(self._loop.call_later(seconds, function, *arguments))

    def note(self, message: str, level: str = "error") -> None:
        if self.worker:
            self.worker.drain_output()
        if not self._log.stored.done():
            self.on_lines([new_line(message, level, OURS)])

    def on_lines(self, lines: list[Line]) -> None:
        if self._log_size > LARGEST_LOG:
            return
        masked = [self.masker.line(line) for line in lines]
        data = _encoder.encode_lines(masked)
        if len(data) > LONGEST_LINE:
            data = _encoder.encode_lines(piece for line in masked for piece in _pieces(line))
        self._log_size += len(data)
        if self._log_size > LARGEST_LOG:
            message = f"The log has reached its limit of {LARGEST_LOG:,} bytes, and ends here."
            data += _encoder.encode_lines([new_line(message, "warning", OURS)])
        self._log.append(data)
        if self._log.congested and self.worker:
            self.worker.pause_output()
            self._log.on_relief = self._listen

    async def judge(self, worker: Worker, exit: Exit) -> str | None:
        """What to say of an ended process. If it did not end well, its programs end with it."""
        if exit.code != 0 or self.stop_reason:
            await self.site.family.kill_strays_of(worker)
        if self.stop_reason or exit.code == 0:
            return self.stop_reason
        return self.import_failure(exit) if self.import_timeout else f"The process {exit}."

    async def _attempt(self) -> str | None:
        if self.stop_reason:
            return self.stop_reason
        self._task = asyncio.current_task()
        try:
            return await self.perform()
        except asyncio.CancelledError:
            if not self.stop_reason:
                raise
            return self.stop_reason
        except (UserError, OSError) as error:
            return str(error)
        except Exception as error:
            logging.exception("Execution %s failed in the agent.", self.id)
            if self.worker:
                self.worker.signal(signal.SIGKILL)
            return f"The agent failed: {error!r}"
        finally:
            self._task = None

    def _listen(self) -> None:
        if self.worker and not self._log.congested:
            self.worker.listen()


class CallbackExecution(Execution):
    def __init__(self, start: Start, work: CallbackWork, site: Site) -> None:
        super().__init__(start, site)
        self._work = work

    async def perform(self) -> str | None:
        worker = await self.site.worker_for(self._work.file)
        self.attend(worker)
        self.started(worker.pid)
        limit = self.site.settings.max_callback_seconds
        overdue = f"The callback has run for {limit} s, which is DEXAFLOW_MAX_CALLBACK_SECONDS."
        self.later(limit, self.end, overdue, 5.0)
        exit = await self.obey(RunCallback(self._work), Idle)
        assert isinstance(exit, Exit)
        return await self.judge(worker, exit)


def _pieces(line: Line) -> Iterator[Line]:
    event = line["event"]
    for start in range(0, len(event) or 1, LONGEST_LINE):
        yield line | {"event": event[start : start + LONGEST_LINE]}
