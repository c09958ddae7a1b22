"""The logs of tries and callbacks. A log is a series of segments, one for each execution."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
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

    def write(self, chunk: LogChunk) -> None:
        """Writing a chunk again changes nothing."""
        folder = self._folder_of(chunk.log_id)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{chunk.execution_id}.ndjson"
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        with open(descriptor, "wb") as segment:  # noqa: PTH123
            if chunk.offset and (size := segment.seek(0, os.SEEK_END)) < chunk.offset:
                # What came before met a full disk. A hole would make the whole log unreadable.
                start = segment.seek(_line_start(path, size))
                segment.writelines(filler(chunk.offset - start))
            segment.seek(chunk.offset)
            segment.write(chunk.data)

    def lines(self, log_id: UUID) -> Iterator[bytes]:
        for block in self.read(log_id, self.extents(log_id)):
            yield from block.splitlines(keepends=True)

    def extents(self, log_id: UUID) -> list[Extent]:
        """All that it has now, less any line that is still on its way."""
        # Execution ids sort by age.
        paths = sorted(self._folder_of(log_id).glob("*.ndjson"))
        return [Extent(path.stem, 0, _line_start(path, path.stat().st_size)) for path in paths]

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
        shutil.rmtree(self._folder_of(log_id), ignore_errors=True)

    def _path_of(self, log_id: UUID, segment: str) -> Path:
        return self._folder_of(log_id) / f"{segment}.ndjson"

    def _folder_of(self, log_id: UUID) -> Path:
        # An id starts with its time, so this gives a folder for about every five hours.
        name = log_id.hex
        return self._folder.joinpath(name[:6], name)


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
