"""Our end of a worker's socket: whole frames in, bytes and descriptors out."""

import asyncio
import os
import socket
from collections import deque
from collections.abc import Callable, Sequence

from dexaflow.runtime.orders import HEADER_SIZE

_READ_SIZE = 64 * 1024
_KEPT_OF_OVERSIZED = 16


class Channel:
    def __init__(
        self, end: socket.socket, on_frame: Callable[[bytes, int], None], largest: int
    ) -> None:
        """`on_frame` gets a frame and its size. Of one past `largest` it gets only the start."""
        end.setblocking(False)
        self._loop = asyncio.get_running_loop()
        self._socket = end
        self._on_frame = on_frame
        self._largest = largest
        self._received = bytearray()
        self._discarded = 0
        self._unsent: deque[tuple[memoryview, Sequence[int]]] = deque()
        self._blocked = False
        self._open = True
        self._loop.add_reader(end.fileno(), self._read)

    def send(self, data: bytes, fds: Sequence[int] = ()) -> None:
        """It closes the descriptors. What a dead process is sent is dropped."""
        self._unsent.append((memoryview(data), fds))
        if not self._blocked:
            self._write()

    def drain(self) -> None:
        while self._open and self._read():
            pass

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._socket.fileno())
            self._block(False)
            self._socket.close()
            self._write()

    def _write(self) -> None:
        while self._unsent:
            data, fds = self._unsent[0]
            try:
                sent = (
                    socket.send_fds(self._socket, [data], fds) if fds else self._socket.send(data)
                )
            except BlockingIOError:
                self._block(True)
                return
            except OSError:
                sent = len(data)
            for fd in fds:
                os.close(fd)
            self._unsent.popleft()
            if sent < len(data):
                self._unsent.appendleft((data[sent:], ()))
        self._block(False)

    def _block(self, blocked: bool) -> None:
        if blocked and not self._blocked:
            self._loop.add_writer(self._socket.fileno(), self._write)
        elif self._blocked and not blocked:
            self._loop.remove_writer(self._socket.fileno())
        self._blocked = blocked

    def _read(self) -> bool:
        try:
            data = self._socket.recv(_READ_SIZE)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self.close()
            return False
        self._received += data
        while self._open and self._take_frame():
            pass
        return True

    def _take_frame(self) -> bool:
        received = self._received
        if len(received) < HEADER_SIZE:
            return False
        size = int.from_bytes(received[:HEADER_SIZE], "big")
        end = HEADER_SIZE + size - self._discarded
        if len(received) < end:
            if size > self._largest:
                self._discarded += max(len(received) - _KEPT_OF_OVERSIZED, 0)
                del received[_KEPT_OF_OVERSIZED:]
            return False
        frame = bytes(memoryview(received)[HEADER_SIZE:end])
        del received[:end]
        self._discarded = 0
        self._on_frame(frame, size)
        return True
