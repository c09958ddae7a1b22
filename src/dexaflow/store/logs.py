"""The logs of tries and callbacks. A log is a series of segments, one for each execution."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from dexaflow.model.protocol import LogChunk

_BLOCK = 256 * 1024
_MISSING = b'{"event":"(some lines have not reached the storage)"}'


class Extent(NamedTuple):
    """Some whole lines of one segment."""

    segment: str
    start: int
    end: int


class Logs:
    """No read holds more than a block and a line in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def prepare(self, log_id: UUID, execution_id: UUID) -> None:
        """Makes a segment ahead of its first chunk, since a new file costs more than the write."""
        os.close(_open_to_write(self._file_of(log_id, execution_id)))

    def write(self, chunk: LogChunk) -> None:
        """Writing a chunk again changes nothing."""
        path = self._file_of(chunk.log_id, chunk.execution_id)
        segment = _open_to_write(path)
        try:
            if chunk.offset and (size := os.fstat(segment).st_size) < chunk.offset:
                # What came before met a full disk. A hole would make the whole log unreadable.
                start = _line_start(Path(path), size)
                for line in filler(chunk.offset - start):
                    start = _write_at(segment, start, line)
            _write_at(segment, chunk.offset, chunk.data)
        finally:
            os.close(segment)

    def lines(self, log_id: UUID) -> Iterator[bytes]:
        for block in self.read(log_id, self.extents(log_id)):
            yield from block.splitlines(keepends=True)

    def extents(self, log_id: UUID) -> list[Extent]:
        """All that it has now, less any line that is still on its way."""
        # Execution ids sort by age.
        return [
            Extent(path.name.split(".")[1], 0, _line_start(path, path.stat().st_size))
            for path in sorted(self._paths_of(log_id))
        ]

    def tail(self, log_id: UUID, extents: Sequence[Extent], size: int) -> list[Extent]:
        """The last lines of these extents: `size` bytes, and the rest of the line that cuts."""
        kept: list[Extent] = []
        for segment, start, end in reversed(extents):
            if size <= 0:
                break
            if end - start > size:
                start = _line_start(self._path_of(log_id, segment), end - size)
            kept.append(Extent(segment, start, end))
            size -= end - start
        return kept[::-1]

    def read(self, log_id: UUID, extents: Iterable[Extent]) -> Iterator[bytes]:
        """Blocks of whole lines."""
        for segment, start, end in extents:
            with self._path_of(log_id, segment).open("rb") as file:
                file.seek(start)
                while block := file.read(max(0, min(_BLOCK, end - file.tell()))):
                    yield block if block.endswith(b"\n") else block + file.readline()

    def delete(self, log_id: UUID) -> None:
        with suppress(OSError):
            for path in self._paths_of(log_id):
                path.unlink(missing_ok=True)
            self._path_of(log_id, "").parent.rmdir()  # unless it has other logs

    def _file_of(self, log_id: UUID, execution_id: UUID) -> str:
        """As text, which a write gets sooner than a `Path`."""
        return f"{self._folder}/{_place_of(log_id, execution_id.hex)}"

    def _path_of(self, log_id: UUID, segment: str) -> Path:
        return self._folder / _place_of(log_id, segment)

    def _paths_of(self, log_id: UUID) -> list[Path]:
        folder = self._path_of(log_id, "").parent
        # A pattern would be compiled anew for each log.
        return [path for path in folder.glob("*") if path.name.startswith(log_id.hex)]


def _place_of(log_id: UUID, segment: str) -> str:
    # An id starts with its time and a count. So there is a folder for about every five hours, and
    # in it one for up to 256 tries that were made together. A folder costs more than a short log.
    name = log_id.hex
    return f"{name[:6]}/{name[6:14]}/{name}.{segment}.ndjson"


def _open_to_write(path: str) -> int:
    while True:
        try:
            return os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        except FileNotFoundError:
            Path(path).parent.mkdir(parents=True, exist_ok=True)


def _write_at(file: int, offset: int, data: bytes) -> int:
    """Gives where it ends. A file object would make four more system calls."""
    while data:
        written = os.pwrite(file, data, offset)
        offset, data = offset + written, data[written:]
    return offset


def filler(size: int) -> Iterator[bytes]:
    """Lines of just this size in all, so that the missing ones can take their place later."""
    while size:
        length = size if size < 2 * _BLOCK else _BLOCK
        yield (_MISSING if len(_MISSING) < length else b'{"event":""}').ljust(length - 1) + b"\n"
        size -= length


def _line_start(path: Path, offset: int) -> int:
    """Where the line begins that this offset lies in."""
    with path.open("rb") as file:
        while offset:
            start = file.seek(max(0, offset - 4096))
            if (newline := file.read(offset - start).rfind(b"\n")) >= 0:
                return start + newline + 1
            offset = start
    return 0
