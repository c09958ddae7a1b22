"""A worker's socket, for orders and notices. The SDK's requests use it too, through `comms`."""

import select
import socket
from uuid import UUID

from msgspec import Struct

from dexaflow.runtime.orders import NO_REQUEST, Order, frame, read_order

SOCKET = socket.socket(fileno=0)
"""A fork puts its own socket at fd 0, and this object then stands for that one."""


def next_order() -> Order | None:
    return read_order(SOCKET)


def has_order() -> bool:
    return bool(select.select([0], [], [], 0)[0])


def tell(notice: Struct, execution_id: UUID | None = None) -> None:
    SOCKET.sendall(frame(NO_REQUEST, notice, None, execution_id))
