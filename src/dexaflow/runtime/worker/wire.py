"""A worker's socket, for orders and notices. The SDK's requests use it too, through `comms`."""

import socket
from uuid import UUID

from msgspec import Struct, msgpack

from dexaflow.runtime.orders import HEADER_SIZE, NO_REQUEST, Order, frame

SOCKET = socket.socket(fileno=0)
"""A fork puts its own socket at fd 0, and this object then stands for that one."""

_orders = msgpack.Decoder(tuple[int, Order])


def next_order() -> Order | None:
    """None once the agent has hung up."""
    try:
        return _orders.decode(_receive(int.from_bytes(_receive(HEADER_SIZE), "big")))[1]
    except (EOFError, OSError):
        return None


def tell(notice: Struct, execution_id: UUID | None = None) -> None:
    SOCKET.sendall(frame(NO_REQUEST, notice, None, execution_id))


def _receive(size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := SOCKET.recv(size - len(data), socket.MSG_WAITALL)):
            raise EOFError
        data += more
    return data
