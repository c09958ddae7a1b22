"""Logs in an object store, which cannot append, and must never be waited for by the scheduler.

A chunk is written to a local spool. Each second, a thread joins the chunks that follow one another
and ships them as one piece. A reader assembles the pieces in a local cache, and reads that.
"""

import logging
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self
from uuid import UUID

from dexaflow.model.protocol import LogChunk
from dexaflow.store.errors import StoreError
from dexaflow.store.logs import Extent, Logs, filler
from dexaflow.store.storage import Storage

log = logging.getLogger(__name__)

_SHIP_SECONDS = 1.0
_BATCH_BYTES = 16 << 20
_CACHED_LOGS = 100


class _Piece(NamedTuple):
    """Its name has both ends, so that a shorter repeat never replaces a longer piece."""

    log_id: UUID
    execution_id: UUID
    start: int
    end: int

    @classmethod
    def named(cls, name: str) -> Self:
        log_id, execution_id, start, end, _ = name.split(".")
        return cls(UUID(log_id), UUID(execution_id), int(start), int(end))

    @property
    def name(self) -> str:
        return f"{self.log_id.hex}.{self.execution_id.hex}.{self.start:012}.{self.end:012}.ndjson"

    @property
    def key(self) -> str:
        return f"{_prefix(self.log_id)}/{self.name}"


@dataclass
class _Copy:
    pieces: set[_Piece] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)


class ShippedLogs(Logs):
    def __init__(self, storage: Storage, folder: Path) -> None:
        """What an earlier process left in `folder` is shipped too."""
        shutil.rmtree(folder / "cache", ignore_errors=True)
        super().__init__(folder / "cache")
        self._storage = storage
        self._spool = folder / "spool"
        self._spool.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._copies: dict[UUID, _Copy] = {}
        self._lock = threading.Lock()

    def prepare(self, log_id: UUID, execution_id: UUID) -> None:
        """A piece is named for its content, so none can be made ahead."""

    def write(self, chunk: LogChunk) -> None:
        end = chunk.offset + len(chunk.data)
        draft = self._spool / "draft"
        draft.write_bytes(chunk.data)
        draft.replace(
            self._spool / _Piece(chunk.log_id, chunk.execution_id, chunk.offset, end).name
        )

    def extents(self, log_id: UUID) -> list[Extent]:
        copy = self._copy_of(log_id)
        with copy.lock:
            # The spool first, since a piece leaves it only once the storage has it.
            for piece in set(self._spooled(log_id.hex)) - copy.pieces:
                with suppress(FileNotFoundError):
                    self._add(copy, piece, (self._spool / piece.name).read_bytes())
            stored = map(_Piece.named, self._storage.names_in(_prefix(log_id)))
            for batch in _batches(sorted(set(stored) - copy.pieces)):
                contents = self._storage.read([piece.key for piece in batch])
                for piece, data in zip(batch, contents, strict=True):
                    self._add(copy, piece, data)
            for gap in _gaps(copy.pieces):
                lines = b"".join(filler(gap.end - gap.start))
                super().write(LogChunk(log_id, gap.execution_id, gap.start, lines))
            return super().extents(log_id)

    def delete(self, log_id: UUID) -> None:
        for piece in self._spooled(log_id.hex):
            (self._spool / piece.name).unlink(missing_ok=True)
        for name in self._storage.names_in(_prefix(log_id)):
            self._storage.delete(f"{_prefix(log_id)}/{name}")
        with self._lock:
            self._copies.pop(log_id, None)
            super().delete(log_id)

    @contextmanager
    def shipping(self) -> Iterator[None]:
        must_stop = threading.Event()

        def ship_until_stopped() -> None:
            is_last = False
            while not is_last:
                is_last = must_stop.wait(_SHIP_SECONDS)
                try:
                    self.ship()
                except (StoreError, OSError) as error:
                    log.error("Logs wait in %s. %s", self._spool, error)

        thread = threading.Thread(target=ship_until_stopped, name="logs", daemon=True)
        thread.start()
        try:
            yield
        finally:
            must_stop.set()
            thread.join(10 * _SHIP_SECONDS)

    def ship(self) -> None:
        for batch in _batches(self._spooled()):
            joined: list[tuple[_Piece, list[bytes]]] = []
            for piece in batch:
                data = (self._spool / piece.name).read_bytes()
                if len(data) != piece.end - piece.start:
                    continue  # A power cut has emptied it. Joined, it would spoil its neighbours.
                if joined and _continues(joined[-1][0], piece):
                    last, parts = joined.pop()
                    parts.append(data)
                    joined.append((last._replace(end=piece.end), parts))
                else:
                    joined.append((piece, [data]))
            self._storage.write({piece.key: b"".join(parts) for piece, parts in joined})
            for piece in batch:
                (self._spool / piece.name).unlink(missing_ok=True)

    def _spooled(self, prefix: str = "") -> list[_Piece]:
        return sorted(_Piece.named(file.name) for file in self._spool.glob(f"{prefix}*.ndjson"))

    def _add(self, copy: _Copy, piece: _Piece, data: bytes) -> None:
        # A power cut can leave a spooled file empty.
        if len(data) == piece.end - piece.start:
            super().write(LogChunk(piece.log_id, piece.execution_id, piece.start, data))
            copy.pieces.add(piece)

    def _copy_of(self, log_id: UUID) -> _Copy:
        with self._lock:
            copy = self._copies[log_id] = self._copies.pop(log_id, _Copy())
            if len(self._copies) > _CACHED_LOGS:
                del self._copies[oldest := next(iter(self._copies))]
                super().delete(oldest)
            return copy


def _prefix(log_id: UUID) -> str:
    return f"logs/{log_id.hex[:6]}/{log_id.hex}"


def _continues(last: _Piece, piece: _Piece) -> bool:
    return (last.execution_id, last.end) == (piece.execution_id, piece.start)


def _batches(pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    batch: list[_Piece] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        if (size := size + piece.end - piece.start) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _gaps(pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    """What is still in the spool of a leader that has died."""
    reached: dict[UUID, int] = {}
    for piece in sorted(pieces):
        position = reached.get(piece.execution_id, 0)
        if position < piece.start:
            yield piece._replace(start=position, end=piece.start)
        reached[piece.execution_id] = max(position, piece.end)
