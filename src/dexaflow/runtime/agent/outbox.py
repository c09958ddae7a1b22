"""All that is on its way to the scheduler, kept until it is answered.

The scheduler makes one commit for one frame. So what nobody waits for is held back briefly, and a
short task's start, rendered fields, return value, output and success all share a commit.
"""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from uuid import UUID

from dexaflow.model.protocol import (
    Ack,
    Answer,
    FromAgent,
    LogAck,
    LogChunk,
    Read,
    Report,
    Returned,
    Write,
)
from dexaflow.model.sdk.reads import ReadRequest
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.model.sdk.writes import WriteRequest
from dexaflow.runtime.agent.log_queue import LogQueue

_HOLD = 0.015

Send = Callable[[Sequence[FromAgent]], None]
OnAck = Callable[[ErrorResponse | None], None]


class Outbox:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._send: Send | None = None
        self._seq = itertools.count(1)
        self._read_ids = itertools.count(1)
        self._writes: dict[int, tuple[Write, OnAck | None]] = {}
        self._reads: dict[int, tuple[Read, Callable[[Answer], None]]] = {}
        self._logs: dict[UUID, LogQueue] = {}
        self._unsent_logs: set[LogQueue] = set()
        self._unsent: list[FromAgent] = []
        self._timer: asyncio.TimerHandle | None = None

    def connected(self, send: Send) -> None:
        """Repeat whatever has no answer."""
        self._send = send
        self._unsent = [write for write, _ in self._writes.values()]
        self._unsent += [read for read, _ in self._reads.values()]
        for log in self._logs.values():
            log.rewind()
            self._unsent_logs.add(log)
        self.flush()

    def disconnected(self) -> None:
        self._send = None
        for log in self._logs.values():
            log.disconnected()

    def read(
        self, caller_id: UUID, request: ReadRequest, on_answer: Callable[[Answer], None]
    ) -> None:
        """It overtakes held writes, which would cost it a commit."""
        read = Read(next(self._read_ids), caller_id, request)
        self._reads[read.id] = read, on_answer
        if self._send:
            self._send([read])

    def write(
        self, caller_id: UUID, body: WriteRequest | Report, on_ack: OnAck | None = None
    ) -> None:
        """It goes with the next `flush`, or after a few milliseconds."""
        write = Write(next(self._seq), caller_id, body)
        self._writes[write.seq] = write, on_ack
        self._unsent.append(write)
        self._hold()

    def returned(self, returned: Returned) -> None:
        """If it is lost, the scheduler calls again."""
        if self._send:
            self._send([returned])

    def open_log(self, log_id: UUID, execution_id: UUID) -> LogQueue:
        log = LogQueue(log_id, execution_id, self._log_grew, connected=bool(self._send))
        self._logs[execution_id] = log
        log.stored.add_done_callback(lambda _: self._logs.pop(execution_id))
        return log

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._send:
            return
        # Logs go first, so that a task's output is there when its result is seen.
        chunks: list[LogChunk] = [chunk for log in self._unsent_logs for chunk in log.take()]
        messages = [*chunks, *self._unsent]
        self._unsent_logs, self._unsent = set(), []
        if messages:
            self._send(messages)

    def answered(self, answer: Answer) -> None:
        if waiting := self._reads.pop(answer.read_id, None):
            waiting[1](answer)

    def acknowledged(self, ack: Ack) -> None:
        for seq in list(itertools.takewhile(lambda seq: seq <= ack.seq, self._writes)):
            _, on_ack = self._writes.pop(seq)
            if on_ack:
                on_ack(ack.refusals.get(seq))

    def log_acknowledged(self, ack: LogAck) -> None:
        if log := self._logs.get(ack.execution_id):
            log.acknowledged(ack.size)

    def _log_grew(self, log: LogQueue) -> None:
        self._unsent_logs.add(log)
        if log.has_full_chunk:
            self.flush()
        else:
            self._hold()

    def _hold(self) -> None:
        if not self._timer:
            self._timer = self._loop.call_later(_HOLD, self.flush)
