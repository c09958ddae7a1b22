"""What the scheduler and an agent say to each other.

Each WebSocket message is a MessagePack list of these, handled in order. The agent starts with
`Hello` and waits for `Welcome`. After a lost connection it does so again, and then repeats
every `Read`, `Write` and `LogChunk` that has no answer.
"""

from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from msgspec import Raw, Struct, ValidationError, msgpack

from dexaflow.model.alerts import SendAlert
from dexaflow.model.assets import AssetKey
from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import NoAgentError, UserError
from dexaflow.model.inventory import Inquiry
from dexaflow.model.listeners import TellListeners
from dexaflow.model.overrides import PodShape
from dexaflow.model.questions import DeadlineTime, Question
from dexaflow.model.run import Deadline
from dexaflow.model.sdk.reads import ReadRequest
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.model.sdk.startup import DagRunResult, StartupDetails
from dexaflow.model.sdk.writes import Result, SucceedTask, WriteRequest
from dexaflow.model.settings import Settings
from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import TaskState, TriggeredBy

VERSION = 1
DISMISSED = 4000
"""The code with which a connection is closed to tell the agent to end."""
UNENCODABLE = (TypeError, OverflowError, UnicodeError, RecursionError)
"""What MessagePack raises for an object, a huge integer, half a surrogate pair and a cycle."""

T = TypeVar("T")


class _Message(Struct, frozen=True, tag=True):
    pass


# The work that is committed to an agent.


class Argument(Struct, frozen=True):
    """What a read of a task's return value would give: `GetXComListItem`, or else `GetXCom`."""

    task_id: str
    index: int | None
    value: Raw


class TaskWork(_Message, frozen=True):
    startup: StartupDetails
    arguments: list[Argument] = []


class TriggerWork(_Message, frozen=True):
    classpath: str
    kwargs: dict[str, Any]
    startup: StartupDetails | None
    """Of the deferred try; none for an asset's watcher."""
    assets: tuple[AssetKey, ...] = ()
    """Those that a watcher watches, and whose state store it gets."""
    timeout_at: datetime | None = None


class CallbackWork(_Message, frozen=True):
    kind: CallbackKind
    file: str
    run: DagRunResult
    reason: str | None
    startup: StartupDetails | None
    """Of the try whose callback it is, or that gives a Dag's callback its context."""
    of_task: bool
    deadline: Deadline | None = None
    """The one that was missed."""
    queued_at: datetime | None = None
    version_number: int | None = None
    triggered_by: TriggeredBy | None = None
    bundle: str | None = None
    """All four are the run's, for listeners and deadlines. A task's view of a run has none."""


Work = TaskWork | TriggerWork | CallbackWork


# Questions that only users' code can answer. Nothing of them is stored, and they take no slot.


class ParseFile(_Message, frozen=True):
    """Gives a `ParsedFile`."""

    file: str


Job = ParseFile | Question | DeadlineTime | SendAlert | TellListeners | Inquiry


# From the scheduler.


class Welcome(_Message, frozen=True):
    settings: Settings


class Serve(_Message, frozen=True):
    """Be ready for this codebase's work. It replaces an unequal one with the same key."""

    codebase: Codebase


class Withdraw(_Message, frozen=True):
    """No more work will come for this codebase. What is running goes on."""

    codebase: str


class Start(_Message, frozen=True):
    execution_id: UUID
    codebase: str
    log_id: UUID
    work: Work


class Stop(_Message, frozen=True):
    """End an execution. It still gets its `Exited`."""

    execution_id: UUID
    reason: str
    calls_off: bool = True
    """False for a trigger that has only timed out, whose `on_kill` is then not called."""


class Call(_Message, frozen=True):
    id: UUID
    codebase: str
    job: Job


class Answer(_Message, frozen=True):
    read_id: int
    body: Raw
    """The SDK's response, ready for the task."""
    raises: bool = False


class Ack(_Message, frozen=True):
    """Every write up to `seq` is on disk, or has been refused."""

    seq: int
    refusals: dict[int, ErrorResponse]


class LogAck(_Message, frozen=True):
    execution_id: UUID
    size: int


ToAgent = Welcome | Serve | Withdraw | Start | Stop | Call | Answer | Ack | LogAck


# What an agent reports of an execution.


class Started(_Message, frozen=True):
    at: datetime
    pid: int


class TriggerFired(_Message, frozen=True):
    payload: Any
    """Serialised by the SDK."""
    ends_task_as: TaskState | None = None
    """For the events that end the task without resuming it."""


class Exited(_Message, frozen=True):
    """An execution's last report."""

    at: datetime
    result: Result | None = None
    """Anything but success, which is reported at once, takes effect only now."""
    failure: str | None = None
    """Why it ended badly without a result, such as a signal, for people to read."""


Report = Started | SucceedTask | TriggerFired | Exited


# From an agent.


class Hello(_Message, frozen=True, kw_only=True):
    version: int = VERSION
    agent_id: UUID
    """New for each agent process."""
    number: int = 0
    """It grows with each of that process's connections."""
    slots: int
    hostname: str
    unixname: str
    executions: frozenset[UUID] = frozenset()
    """Those that it has received, and whose `Exited` has not been acknowledged."""
    pod: PodShape | None = None
    """If it has one, it gets only the tasks that ask for just that."""


class Read(_Message, frozen=True):
    id: int
    caller_id: UUID
    """The execution or call that asks."""
    request: ReadRequest


class Write(_Message, frozen=True):
    seq: int
    """Counts all of this agent's writes, from 1. It commits with the write's effect."""
    caller_id: UUID
    body: WriteRequest | Report


class LogChunk(_Message, frozen=True):
    """Whole lines of NDJSON. The offset makes a repeat harmless."""

    log_id: UUID
    execution_id: UUID
    offset: int
    data: bytes


class Returned(_Message, frozen=True):
    call_id: UUID
    value: Raw
    error: str | None = None
    was_run: bool = True
    """If not, the error says nothing about the user's code."""

    def result(self, returns: type[T]) -> T:
        if self.error is not None:
            raise (UserError if self.was_run else NoAgentError)(self.error)
        try:
            return msgpack.decode(self.value, type=returns)
        except ValidationError as error:
            raise UserError(f"It gave a value of the wrong type: {error}") from None


FromAgent = Hello | Read | Write | LogChunk | Returned
