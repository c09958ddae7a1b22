"""Our end of one process that runs, or is ready to run, users' code."""

import asyncio
import os
import signal
import socket
from contextlib import suppress
from typing import Any, Protocol

from msgspec import DecodeError, Struct

from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.runtime.agent.channel import Channel
from dexaflow.runtime.agent.output import Line, OutputPipe
from dexaflow.runtime.agent.requests import Frame, decode_frame
from dexaflow.runtime.orders import NO_ANSWER, NO_REQUEST, frame


class Exit(Struct, frozen=True):
    code: int | None
    """Negative for a signal. None if it died unseen, with its template."""

    def __str__(self) -> str:
        if self.code is None:
            return "ended"
        if self.code >= 0:
            return f"exited with code {self.code}"
        name = next((s.name for s in signal.Signals if s == -self.code), f"signal {-self.code}")
        hint = " (out of memory, perhaps)" if -self.code == signal.SIGKILL else ""
        return f"was killed by {name}{hint}"


class Attendant(Protocol):
    """Whoever a worker is working for just now."""

    def on_frame(self, worker: "Worker", frame: Frame) -> None: ...

    def on_lines(self, lines: list[Line]) -> None: ...

    def on_exit(self, worker: "Worker", exit: Exit) -> None: ...


class Worker:
    def __init__(self, largest_frame: int) -> None:
        """`far_ends` are the socket and the pipe that the process is to be started with."""
        ours, theirs = socket.socketpair()
        read_end, write_end = os.pipe()
        self.stdin_inode = os.fstat(theirs.fileno()).st_ino
        self.far_ends = (theirs.detach(), write_end)
        self.pid = 0
        self.exit: Exit | None = None
        self.attendant: Attendant | None = None
        self.secrets: frozenset[str] = frozenset()
        """Those that its memory holds from before its present work."""
        self.channel = Channel(ours, self._on_frame, largest_frame)
        self._pipes = [OutputPipe(read_end, self._on_lines)]

    def order(self, order: Struct) -> None:
        self.channel.send(frame(NO_REQUEST, order))

    def reply(self, request_id: int, body: Any = None) -> None:
        if request_id != NO_ANSWER:
            self.channel.send(frame(request_id, body))

    def refuse(self, request_id: int, refusal: ErrorResponse) -> None:
        fields = (None, refusal) if refusal.raises else (refusal,)
        if request_id != NO_ANSWER:
            self.channel.send(frame(request_id, *fields))

    def send_log_pipe(self, request_id: int) -> None:
        """For an interpreter that the task has started, such as a virtualenv's."""
        read_end, write_end = os.pipe()
        self._pipes.append(OutputPipe(read_end, self._on_lines, only_records=True))
        self.listen()
        self.channel.send(frame(request_id, {"type": "SentFDs", "fds": [write_end]}), [write_end])

    def listen(self) -> None:
        for pipe in self._pipes:
            pipe.listen()

    def pause_output(self) -> None:
        for pipe in self._pipes:
            pipe.pause()

    def drain_output(self) -> None:
        for pipe in self._pipes:
            pipe.end_line()

    def signal(self, number: int, *, group: bool = True) -> None:
        if self.exit:
            return
        with suppress(OSError):
            # It leads a group from its first instant on, but may not have had that instant yet.
            leads = group and os.getpgid(self.pid) == self.pid
            (os.killpg if leads else os.kill)(self.pid, number)

    def dismiss(self) -> None:
        """An idle worker exits when its socket closes."""
        self.attendant = None
        self.channel.close()
        for pipe in self._pipes:
            pipe.close()

    def exited(self, exit: Exit) -> None:
        self.exit = exit
        self.channel.drain()
        self.drain_output()
        attendant = self.attendant
        self.dismiss()
        if attendant:
            attendant.on_exit(self, exit)

    def _on_frame(self, data: bytes, size: int) -> None:
        try:
            received = decode_frame(data, size)
        except (DecodeError, UnicodeError, RecursionError):
            # Something wrote to fd 0. The stream cannot be trusted again, so its requests fail.
            asyncio.get_running_loop().call_soon(self.channel.close)
            return
        if self.attendant:
            self.attendant.on_frame(self, received)

    def _on_lines(self, lines: list[Line]) -> None:
        if self.attendant:
            self.attendant.on_lines(lines)
