"""The lines of a log that wait to be sent: in memory, and beyond a size on disk."""

import os
from tempfile import TemporaryFile
from typing import IO

CHUNK = 128 * 1024
_IN_MEMORY = 8 * CHUNK


class LogSpool:
    def __init__(self) -> None:
        self.size = 0
        self.has_disk = True
        """False once the disk has refused lines, which then stay in memory."""
        self._memory = bytearray()
        self._file: IO[bytes] | None = None
        self._on_disk: list[range] = []
        """Where the chunks lie that come before those in memory."""

    def append(self, lines: bytes) -> None:
        self._memory += lines
        self.size += len(lines)
        while self.has_disk and len(self._memory) > _IN_MEMORY:
            self.has_disk = self._spill(self._first_chunk())

    def pop(self) -> bytes:
        """The oldest lines, about a chunk of them."""
        if self._file and self._on_disk:
            place = self._on_disk.pop(0)
            chunk = os.pread(self._file.fileno(), len(place), place.start)
        else:
            chunk = self._first_chunk()
            del self._memory[: len(chunk)]
        if self._file and not self._on_disk:
            self._file.close()
            self._file, self.has_disk = None, True
        self.size -= len(chunk)
        return chunk

    def _first_chunk(self) -> bytes:
        return bytes(self._memory[: self._memory.find(b"\n", CHUNK - 1) + 1 or None])

    def _spill(self, chunk: bytes) -> bool:
        start = self._on_disk[-1].stop if self._on_disk else 0
        try:
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            if os.pwrite(self._file.fileno(), chunk, start) < len(chunk):
                return False
        except OSError:
            return False
        self._on_disk.append(range(start, start + len(chunk)))
        del self._memory[: len(chunk)]
        return True
