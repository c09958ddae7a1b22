"""What an agent and its workers say to each other, beside the SDK's own protocol.

A worker has a socket at fd 0, on which orders, notices and the SDK's requests travel in the
SDK's frames, and one pipe at fds 1 and 2. All its output shares that pipe, and so keeps its order.
"""

import os
import socket
import stat
from enum import Enum
from typing import Any, NamedTuple
from uuid import UUID

from msgspec import Raw, Struct, msgpack

from dexaflow.model.codebase import Codebase
from dexaflow.model.protocol import CallbackWork, Job, TaskWork, TriggerFired, TriggerWork
from dexaflow.model.sdk.startup import StartupDetails
from dexaflow.runtime.pushes import SurePushes

HEADER_SIZE = 4
NO_REQUEST = -1
"""The id of a frame that is neither a request nor the answer to one."""
NO_ANSWER = -2
"""The id of a request that cannot be refused, and whose sender has not waited."""

FORK = b"f"
"""To a template, with the socket and the pipe of the new process attached."""
RETIRE = b"r"

RECORD_MARK = b"\x00\x1e"
"""On the pipe, it starts a line of JSON. All else is what something wrote to fd 1 or 2."""
OWNER_KEY = "_execution"
"""In such a line, which trigger it is from."""

MARK = "DEXAFLOW_ORIGIN"
"""The environment variable by which `strays` knows who has started a process."""

_encoder = msgpack.Encoder()


def frame(*fields: Any) -> bytes:
    data = _encoder.encode(fields)
    return len(data).to_bytes(HEADER_SIZE, "big") + data


def mark_of(agent_id: UUID) -> str:
    return f"{agent_id}/"


def mark_within(agent_mark: str, pid: int) -> str:
    """The mark of the programs that one worker starts."""
    return f"{agent_mark}{pid}/"


class Stamp(NamedTuple):
    """It changes whenever a file does."""

    inode: int
    size: int
    changed_ns: int


def stamp(path: str, _stat: Any = os.stat) -> Stamp | None:
    """A folder's changes with its entries only if the path ends in a slash.

    `os.stat` is bound early, since it is replaced while an import is watched.
    """
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return None
    if stat.S_ISDIR(status.st_mode) and not path.endswith("/"):
        return Stamp(status.st_ino, 0, 0)
    return Stamp(status.st_ino, status.st_size, status.st_ctime_ns)


Stamps = dict[str, Stamp | None]


def unchanged(stamps: Stamps) -> bool:
    return all(stamp(path) == known for path, known in stamps.items())


class _Message(Struct, frozen=True, tag=True):
    pass


# Orders.


class Boot(_Message, frozen=True):
    """Import Airflow. It is answered by `Loaded`."""

    codebase: Codebase | None
    """Given if Airflow's own import runs some of this project's code."""
    warm_up: bool


class Enter(_Message, frozen=True):
    """Take on a project's folder, import path and settings."""

    codebase: Codebase


class ImportLibraries(_Message, frozen=True):
    """After the project's plugins. It is answered by `Imported`, or by the worker's exit."""

    names: tuple[str, ...]
    """Each is a module, or `module:name`."""


class Import(_Message, frozen=True):
    """Import a Dag file for a task. It is answered by `Imported`."""

    startup: StartupDetails


class ServeForks(_Message, frozen=True):
    """Become a template. From then on the socket brings only `FORK` and `RETIRE`."""


class RunTask(_Message, frozen=True):
    work: TaskWork
    sure_pushes: SurePushes
    stay: bool = False
    """Whether to answer with `Idle` and wait for another task, in place of exiting."""


class RunCallback(_Message, frozen=True):
    work: CallbackWork


class DoJob(_Message, frozen=True):
    job: Job


class HostTriggers(_Message, frozen=True):
    """Run an event loop, which takes `StartTrigger` and `CancelTrigger`."""


class StartTrigger(_Message, frozen=True):
    execution_id: UUID
    work: TriggerWork


class CancelTrigger(_Message, frozen=True):
    execution_id: UUID
    call_on_kill: bool


Order = (
    Boot
    | Enter
    | ImportLibraries
    | Import
    | ServeForks
    | RunTask
    | RunCallback
    | DoJob
    | HostTriggers
)

_orders = msgpack.Decoder(tuple[int, Order])


def read_order(end: socket.socket) -> Order | None:
    """None once the agent has hung up."""
    try:
        return _orders.decode(_receive(end, int.from_bytes(_receive(end, HEADER_SIZE), "big")))[1]
    except (EOFError, OSError):
        return None


def _receive(end: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := end.recv(size - len(data), socket.MSG_WAITALL)):
            raise EOFError
        data += more
    return data


# Notices. None gets an answer.


class Loaded(_Message, frozen=True):
    """The project's modules that a long-lived worker has imported."""

    stamps: Stamps


class Sharing(Enum):
    """Which tasks could not tell one import from their own."""

    NONE = "none"
    RUN = "run"
    """It may have read the clock."""
    ALL = "all"


class Imported(_Message, frozen=True):
    sharing: Sharing
    stamps: Stamps
    memory: int
    """The bytes that the import added."""


class TimeLimit(_Message, frozen=True):
    """For the import that starts now. None when it is over."""

    seconds: float | None


class Forked(_Message, frozen=True):
    pid: int | None
    error: str | None = None


class Reaped(_Message, frozen=True):
    pid: int
    exit_code: int


class Idle(_Message, frozen=True):
    pass


class JobDone(_Message, frozen=True):
    value: Raw
    error: str | None = None


class TriggerEnded(_Message, frozen=True):
    failure: str | None


Notice = (
    Loaded | Imported | TimeLimit | Forked | Reaped | Idle | JobDone | TriggerFired | TriggerEnded
)
