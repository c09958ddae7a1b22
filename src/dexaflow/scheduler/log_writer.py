"""Stores tasks' output, each piece before the commit of the results that came with it."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from dexaflow.model.protocol import LogChunk, Start
from dexaflow.store import Logs

log = logging.getLogger(__name__)

_WORTH_A_THREAD = 32


class LogWriter:
    def __init__(self, logs: Logs) -> None:
        self._logs = logs
        self._waiting: list[LogChunk] = []
        self._is_failing = False
        self._thread = ThreadPoolExecutor(1, "log-writer")

    def add(self, chunk: LogChunk) -> None:
        self._waiting.append(chunk)

    def prepare(self, starts: Sequence[Start]) -> None:
        """While these tasks run, so that the next ones need not wait. Many would gain nothing."""
        with suppress(OSError):  # The first write meets it again, and reports it.
            for start in starts if len(starts) < _WORTH_A_THREAD else ():
                self._logs.prepare(start.log_id, start.execution_id)

    def flush(self) -> None:
        self._write(self._take())

    @contextmanager
    def flushing(self) -> Iterator[None]:
        """Many pieces are written on the side, while the caller waits for the database."""
        if len(self._waiting) < _WORTH_A_THREAD:
            self.flush()
            yield
            return
        written = self._thread.submit(self._write, self._take())
        try:
            yield
        finally:
            written.result()

    def _take(self) -> list[LogChunk]:
        chunks, self._waiting = self._waiting, []
        return chunks

    def _write(self, chunks: Sequence[LogChunk]) -> None:
        for chunk in chunks:
            try:
                self._logs.write(chunk)
                self._is_failing = False
            except OSError as error:
                if not self._is_failing:
                    log.error("Tasks' output is lost until it can be written again: %s", error)
                self._is_failing = True
