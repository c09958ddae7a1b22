"""One task's process: finding a worker that has its file imported, and seeing it to its end."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from dexaflow.model.overrides import Isolation
from dexaflow.model.protocol import Answer, Start, TaskWork
from dexaflow.model.sdk.reads import InstancesRead, ReadRequest, XComRead
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.model.sdk.writes import (
    Result,
    SetRenderedFields,
    SetRenderedMapIndex,
    SetXCom,
    SucceedTask,
    WriteRequest,
)
from dexaflow.runtime.agent.execution import Execution
from dexaflow.runtime.agent.imports import DagTemplates, Key, Snapshot
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.requests import Frame, SetExecutionTimeout
from dexaflow.runtime.agent.reuse import IdleWorkers
from dexaflow.runtime.agent.site import Site
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import NO_ANSWER, Idle, Import, Imported, RunTask, unchanged
from dexaflow.runtime.pushes import SurePushes

_MOST_AHEAD = 64
"""How many writes a task may be ahead of the scheduler."""
_MOST_IMPORT_LINES = 1000


class TaskExecution(Execution):
    def __init__(
        self,
        start: Start,
        work: TaskWork,
        site: Site,
        templates: DagTemplates,
        idle: IdleWorkers,
    ) -> None:
        super().__init__(start, site)
        self.has_succeeded = False
        self._work, self._startup = work, work.startup
        self._key = Key.of(site, work.startup)
        self._templates, self._idle = templates, idle
        self._recording: Snapshot | None = None
        self._sure_pushes = SurePushes.under(site.settings)
        self._writes_ahead = 0
        self._pushes_ahead = 0
        self._reads_behind: list[Callable[[], None]] = []

    async def perform(self) -> str | None:
        if self.site.codebase.overrides.isolation is not Isolation.RUN:
            return await self._perform(stay=False)
        async with self._idle.turn(self._key):
            return await self._perform(stay=True)

    async def _perform(self, *, stay: bool) -> str | None:
        worker, snapshot = await self._prepare()
        # A file's import may have survived the signal that was meant to stop it.
        order = RunTask(self._work, self._sure_pushes, stay)
        outcome = Idle() if self.stop_reason else await self.obey(order, Idle)
        if isinstance(outcome, Idle) and not self.stop_reason:
            self.release(worker)
            self._idle.put(self._key, worker, snapshot)
            return None
        if isinstance(outcome, Idle):
            worker.dismiss()
            outcome = Exit(0)
        failure = await self.judge(worker, outcome)
        if not (self.result or self.has_succeeded):
            return failure or "The process exited before the task had ended."
        # The engine logs why a task has no result. Of a death after the result it never hears.
        if failure and not self.stop_reason:
            self.note(failure)
        return None

    # Finding a worker.

    async def _prepare(self) -> tuple[Worker, Snapshot]:
        """Attend a worker that has imported the file, or has died in the attempt."""
        while reused := self._idle.take(self._key):
            try:
                if await self._still_holds(reused[1]) and not reused[0].exit:
                    return self._begin(*reused)
            finally:
                if self.worker is not reused[0]:
                    reused[0].dismiss()
        while entry := await self._templates.find(self._key):
            if await self._still_holds(entry.snapshot) and (worker := await entry.template.take()):
                return self._begin(worker, entry.snapshot)
            self._templates.drop(entry)
        return await self._import()

    def _begin(self, worker: Worker, snapshot: Snapshot) -> tuple[Worker, Snapshot]:
        self.attend(worker)
        self.started(worker.pid)
        if snapshot.lines:
            now = datetime.now(UTC)
            self.on_lines([line | {"timestamp": now} for line in snapshot.lines])
        return worker, snapshot

    async def _still_holds(self, snapshot: Snapshot) -> bool:
        """Asking again also notices what other processes and other agents have changed."""
        if not unchanged(snapshot.stamps):
            return False
        answers: list[asyncio.Future[Answer]] = []
        for request, _ in snapshot.answers:
            answers.append(self._loop.create_future())
            self.read(request, partial(_resolve, answers[-1]))
        for answer, (_, known) in zip(answers, snapshot.answers, strict=True):
            if bytes((await answer).body) != known:
                return False
        return True

    async def _import(self) -> tuple[Worker, Snapshot]:
        with self._templates.importing(self._key):
            worker = await self.site.worker_for(self._key.file)
            self.attend(worker)
            # A slow import counts as running. A quick one waits, to report the task's own pid.
            self.later(0.5, self.started, worker.pid)
            snapshot = self._recording = Snapshot()
            imported = await self.obey(Import(self._startup), Imported)
            worker.drain_output()
            self._recording = None
            if isinstance(imported, Exit) or self.stop_reason:
                self._templates.failed(self._key)
                self.started(worker.pid)
                return worker, snapshot
            snapshot.stamps = imported.stamps
            self.release(worker)
            entry = self._templates.offer(self._key, worker, imported, snapshot)
        fork = await entry.template.take() if entry else worker
        if not fork:
            return await self._import()
        self.attend(fork)
        self.started(fork.pid)
        return fork, snapshot

    def on_lines(self, lines: list[Line]) -> None:
        if self._recording and len(self._recording.lines) < _MOST_IMPORT_LINES:
            self._recording.lines += lines
        super().on_lines(lines)

    # Answering it.

    def on_frame(self, worker: Worker, received: Frame) -> None:
        request = received.body
        settings = self.site.settings
        if isinstance(request, Result):
            self._conclude(worker, received.id, request)
        elif isinstance(request, SetExecutionTimeout):
            grace = settings.killed_task_cleanup_time
            self.later(request.timeout_seconds + grace, self._end_if_unfinished, grace)
            worker.reply(received.id)
        else:
            super().on_frame(worker, received)

    def read(self, request: ReadRequest, on_answer: Callable[[Answer], None]) -> None:
        if recording := self._recording:

            def record(answer: Answer) -> None:
                if (seen := (request, bytes(answer.body))) not in recording.answers:
                    recording.answers.append(seen)
                on_answer(answer)

            super().read(request, record)
        elif self._pushes_ahead and isinstance(request, XComRead):
            self._reads_behind.append(partial(super().read, request, on_answer))
            self._outbox.flush()
        else:
            if isinstance(request, InstancesRead):
                self._outbox.flush()  # Its own start may still be held back.
            super().read(request, on_answer)

    def write(self, worker: Worker, request_id: int, request: WriteRequest) -> None:
        if self._recording:
            self._recording.wrote = True
        if self._writes_ahead >= _MOST_AHEAD or not self._cannot_be_refused(request):
            super().write(worker, request_id, request)
            return
        worker.reply(request_id)
        is_push = isinstance(request, SetXCom)
        self._writes_ahead += 1
        self._pushes_ahead += is_push
        self._outbox.write(self.id, request, partial(self._caught_up, is_push))

    def _cannot_be_refused(self, request: WriteRequest) -> bool:
        """Except for a try that has been superseded, whose results no longer count."""
        if not isinstance(request, SetXCom):
            return isinstance(request, SetRenderedFields | SetRenderedMapIndex)
        return self._sure_pushes.include(request, len(request.value), self._startup.ti)

    def _caught_up(self, was_push: bool, refusal: ErrorResponse | None) -> None:
        self._writes_ahead -= 1
        self._pushes_ahead -= was_push
        if refusal and was_push and self.worker and not self.has_succeeded:
            why = (refusal.detail or {}).get("message", refusal.error)
            self.end(f"An XCom was refused: {why}", self.site.settings.killed_task_cleanup_time)
        while self._reads_behind and not self._pushes_ahead:
            self._reads_behind.pop(0)()

    def _conclude(self, worker: Worker, request_id: int, result: Result) -> None:
        settings = self.site.settings
        overtime = settings.task_success_overtime
        reason = (
            f"The task has ended, and its process has gone on for {overtime:g} s. "
            "To give callbacks longer, raise [core] task_success_overtime."
        )
        if not isinstance(result, SucceedTask):
            self.result = result
            self.later(overtime, self.end, reason, settings.killed_task_cleanup_time)
            worker.reply(request_id)
            return

        def acknowledged(_: ErrorResponse | None) -> None:
            if self.worker and not worker.exit:
                self.later(overtime, self.end, reason, settings.killed_task_cleanup_time)
            worker.reply(request_id)

        def report() -> None:
            self._outbox.write(self.id, result, acknowledged)
            if request_id != NO_ANSWER or not self._idle.has_backlog(self._key):
                self._outbox.flush()

        self.has_succeeded = True
        worker.drain_output()
        self._log.follow(report)

    def _end_if_unfinished(self, grace: float) -> None:
        if not (self.result or self.has_succeeded):
            self.end("The task has ignored its execution_timeout.", grace)


def _resolve(future: asyncio.Future[Answer], answer: Answer) -> None:
    if not future.done():
        future.set_result(answer)
