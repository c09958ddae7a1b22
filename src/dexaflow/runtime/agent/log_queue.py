"""One execution's log on its way to the scheduler."""

import asyncio
from collections.abc import Callable
from uuid import UUID

from dexaflow.model.protocol import LogChunk
from dexaflow.runtime.agent.log_spool import CHUNK, LogSpool

_WINDOW = 4 * CHUNK
"""The bytes that may be sent and not yet acknowledged."""
_BACKLOG = 4 * CHUNK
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
        self._waiting = LogSpool()
        self._in_flight: list[LogChunk] = []
        self._repeat = False
        self._sent = 0
        self._follower: tuple[int, Callable[[], None]] | None = None
        """How much of the log it waits for, and what is then called."""

    @property
    def congested(self) -> bool:
        can_spool = not self._connected and self._waiting.has_disk
        return self._waiting.size > (_SPOOL if can_spool else _BACKLOG)

    @property
    def has_full_chunk(self) -> bool:
        return self._waiting.size >= CHUNK and self._room() > 0

    @property
    def fits_next_frame(self) -> bool:
        return self._waiting.size <= self._room()

    def append(self, lines: bytes) -> None:
        self._waiting.append(lines)
        self._on_growth(self)

    def follow(self, send: Callable[[], None]) -> None:
        """Calls `send` once all that the log has now would go ahead of what that sends."""
        self._follower = self._sent + self._waiting.size, send
        self._release()

    def close(self) -> None:
        self._closed = True
        self._settle()

    def take(self) -> list[LogChunk]:
        """What can be sent now."""
        chunks = list(self._in_flight) if self._repeat else []
        self._repeat = False
        while self._waiting.size and self._room() > 0:
            data = self._waiting.pop()
            chunks.append(LogChunk(self._log_id, self._execution_id, self._sent, data))
            self._in_flight.append(chunks[-1])
            self._sent += len(data)
        if self.on_relief:
            self.on_relief()
        return chunks

    def acknowledged(self, size: int) -> None:
        self._in_flight = [chunk for chunk in self._in_flight if chunk.offset >= size]
        if self._waiting.size:
            self._on_growth(self)
        self._release()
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

    def _release(self) -> None:
        if self._follower and self._follower[0] <= self._sent + self._room():
            (_, send), self._follower = self._follower, None
            send()

    def _settle(self) -> None:
        done = self._closed and not self._waiting.size and not self._in_flight
        if done and not self.stored.done():
            self.stored.set_result(None)
