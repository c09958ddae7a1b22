"""Reads a worker's pipe, and makes lines of a log out of it."""

import asyncio
import fcntl
import os
import sys
import termios
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec import MsgspecError, convert, json

from dexaflow.model.logs import STDOUT, LogLine
from dexaflow.runtime.orders import RECORD_MARK

Line = dict[str, Any]
"""A `LogLine`, with whatever further keys its logger was given."""

LONGEST_LINE = 1024 * 1024
_LONGEST_RECORD = 256 * 1024 * 1024
_READ_SIZE = 64 * 1024


def new_line(event: str, level: str, logger: str) -> Line:
    return {"timestamp": datetime.now(UTC), "level": level, "event": event, "logger": logger}


class OutputPipe:
    def __init__(
        self, fd: int, deliver: Callable[[list[Line]], None], *, only_records: bool = False
    ) -> None:
        """With `only_records` each line is JSON, with no mark: the SDK's own logging writes so."""
        os.set_blocking(fd, False)
        self._loop = asyncio.get_running_loop()
        self._fd: int | None = fd
        self._deliver = deliver
        self._only_records = only_records
        self._unfinished = bytearray()
        self._listening = False

    def listen(self) -> None:
        if self._fd is not None and not self._listening:
            self._listening = True
            self._loop.add_reader(self._fd, self._readable)

    def pause(self) -> None:
        """The writer blocks once the pipe is full."""
        if self._fd is not None and self._listening:
            self._listening = False
            self._loop.remove_reader(self._fd)

    def drain(self) -> None:
        """Take what has been written so far, and no more: a leftover child may never stop."""
        if self._fd is not None:
            count = fcntl.ioctl(self._fd, termios.FIONREAD, bytes(4))
            if size := int.from_bytes(count, sys.byteorder):
                self._feed(os.read(self._fd, size))

    def end_line(self) -> None:
        self.drain()
        if self._unfinished:
            self._feed(b"\n")

    def close(self) -> None:
        self.end_line()
        self.pause()
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _readable(self) -> None:
        assert self._fd is not None
        try:
            data = os.read(self._fd, _READ_SIZE)
        except BlockingIOError:
            return
        if data:
            self._feed(data)
        else:
            self.close()

    def _feed(self, data: bytes) -> None:
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            whole, self._unfinished = bytes(self._unfinished + whole), bytearray(rest)
            self._deliver(self._parse(whole))
            return
        self._unfinished += data
        if len(self._unfinished) > 2 * LONGEST_LINE and not self._is_in_record():
            cut = _cut_point(self._unfinished)
            self._deliver([_raw_line(bytes(self._unfinished[:cut]))])
            del self._unfinished[:cut]

    def _is_in_record(self) -> bool:
        marked = self._only_records or RECORD_MARK in self._unfinished
        return marked and len(self._unfinished) < _LONGEST_RECORD

    def _parse(self, data: bytes) -> list[Line]:
        lines = []
        for text in data.split(b"\n"):
            raw, mark, record = text.partition(RECORD_MARK)
            if self._only_records:
                raw, mark, record = b"", RECORD_MARK, text
            if raw or not mark:
                lines.append(_raw_line(raw))
            if mark:
                lines.append(_record(record))
        # A raw line is stamped when it is read, which is later than the records that follow it.
        for earlier, later in zip(lines[-2::-1], lines[::-1], strict=False):
            earlier["timestamp"] = min(earlier["timestamp"], later["timestamp"])
        return lines


def _cut_point(data: bytearray) -> int:
    """After a blank if there is one, so as to keep a secret whole, and never in a character."""
    cut = data.rfind(b" ", LONGEST_LINE) + 1 or len(data) - 4
    while cut < len(data) and data[cut] & 0xC0 == 0x80:
        cut += 1
    return cut


def _raw_line(data: bytes) -> Line:
    return new_line(data.removesuffix(b"\r").decode(errors="replace"), "info", STDOUT)


def _record(data: bytes) -> Line:
    """One that another process has written into the middle of is kept as text."""
    try:
        line = json.decode(data, type=Line)
        if isinstance(line.get("exception"), list):
            line["error_detail"] = line.pop("exception")
        line["timestamp"] = convert(line, LogLine).timestamp.astimezone(UTC)
    except (MsgspecError, UnicodeError, RecursionError):
        return _raw_line(data)
    return line
