"""One execution's log on its way to the scheduler."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from uuid import UUID

from dexaflow.model.protocol import LogChunk

_CHUNK = 128 * 1024
_WINDOW = 4 * _CHUNK
"""The bytes that may be sent and not yet acknowledged."""
_BACKLOG = 4 * _CHUNK
"""The bytes that may wait behind those, before the task has to wait too."""
_SPOOL = 256 * 1024 * 1024
"""The same while there is no connection, when they wait on disk."""


class LogQueue:
    def __init__(
        self,
        log_id: UUID,
        execution_id: UUID,
        on_growth: Callable[["LogQueue"], None],
        *,
        connected: bool,
    ) -> None:
        self.on_relief: Callable[[], None] | None = None
        """Called whenever it may have ceased to be congested."""
        self.stored = asyncio.get_running_loop().create_future()
        """Done once the log is closed, and all of it is acknowledged."""
        self._log_id, self._execution_id = log_id, execution_id
        self._on_growth = on_growth
        self._connected = connected
        self._closed = False
        self._waiting = SpooledTemporaryFile(max_size=2 * _BACKLOG)  # noqa: SIM115
        self._start = self._end = 0
        self._in_flight: deque[LogChunk] = deque()
        self._repeat = False
        self._sent = 0

    @property
    def congested(self) -> bool:
        return self._end - self._start > (_BACKLOG if self._connected else _SPOOL)

    @property
    def has_full_chunk(self) -> bool:
        return self._end - self._start >= _CHUNK and self._room() > 0

    @property
    def fits_next_frame(self) -> bool:
        return self._end - self._start <= self._room()

    def append(self, lines: bytes) -> None:
        try:
            self._waiting.seek(self._end)
            self._waiting.write(lines)
            self._waiting.flush()
        except OSError as error:
            logging.error("Lines of log %s are lost, for want of disk: %s", self._log_id, error)
            return
        self._end += len(lines)
        self._on_growth(self)

    def close(self) -> None:
        self._closed = True
        self._settle()

    def take(self) -> list[LogChunk]:
        """What can be sent now."""
        chunks = list(self._in_flight) if self._repeat else []
        self._repeat = False
        while self._start < self._end and self._room() > 0:
            self._waiting.seek(self._start, os.SEEK_SET)
            data = self._waiting.read(min(_CHUNK, self._end - self._start))
            if not data.endswith(b"\n"):
                data += self._waiting.readline()
            chunks.append(LogChunk(self._log_id, self._execution_id, self._sent, data))
            self._in_flight.append(chunks[-1])
            self._start += len(data)
            self._sent += len(data)
        self._reclaim()
        if self.on_relief:
            self.on_relief()
        return chunks

    def acknowledged(self, size: int) -> None:
        while self._in_flight and self._in_flight[0].offset < size:
            self._in_flight.popleft()
        if self._start < self._end:
            self._on_growth(self)
        self._settle()

    def rewind(self) -> None:
        """There is a new connection, which has not seen what was in flight."""
        self._connected = self._repeat = True

    def disconnected(self) -> None:
        self._connected = False
        if self.on_relief:
            self.on_relief()

    def _room(self) -> int:
        return _WINDOW - (self._sent - self._in_flight[0].offset if self._in_flight else 0)

    def _reclaim(self) -> None:
        """Move a small rest to the front, so that a steady stream never grows the file."""
        if self._start and self._end - self._start <= min(self._start, _BACKLOG):
            self._waiting.seek(self._start)
            rest = self._waiting.read(self._end - self._start)
            self._waiting.seek(0)
            self._waiting.write(rest)
            self._start, self._end = 0, len(rest)

    def _settle(self) -> None:
        done = self._closed and self._start == self._end and not self._in_flight
        if done and not self.stored.done():
            self._waiting.close()
            self.stored.set_result(None)
