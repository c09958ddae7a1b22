"""Finding what made our own code break, so that it cannot fail batch after batch."""

from datetime import datetime
from uuid import UUID

from dexaflow.model.errors import UserError
from dexaflow.model.faults import BlamedError, Fault
from dexaflow.model.protocol import Read, Write
from dexaflow.store import StoreError

_WARY_BATCHES = 1000
_MOST_REQUESTS = 1000
_MOST_DEAD_ENDS = 10


class Containment:
    """It outlasts the state, which is dropped with each failure."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        """The runs and Dags to set aside, until a commit has done so."""
        self.last_error = ""
        self._requests: dict[tuple[UUID, type, int], str] = {}
        self._wary_batches = 0
        self._has_pinned_request = False
        self._dead_ends = 0

    @property
    def is_wary(self) -> bool:
        """Whether to write each record by itself and at once, which shows the one that fails."""
        return self._wary_batches > 0

    @property
    def is_hopeless(self) -> bool:
        """Whether batches keep failing with nothing left to set aside."""
        return self._dead_ends >= _MOST_DEAD_ENDS

    def batch_failed(self, error: Exception, now: datetime, has_commands: bool = False) -> None:
        """Commands are given up after a few failures, so the next batch may well do better."""
        if is_outage(error):
            return
        self.last_error = _describe(error)
        known = [fault.culprit for fault in self.faults]
        has_culprit = isinstance(error, BlamedError) and error.culprit not in known
        if self.is_wary and not (has_commands or has_culprit or self._has_pinned_request):
            self._dead_ends += 1
        self._wary_batches, self._has_pinned_request = _WARY_BATCHES, False
        if isinstance(error, BlamedError):
            self.faults = [fault for fault in self.faults if fault.culprit != error.culprit]
            self.faults.append(Fault(error.culprit, self.last_error, now))

    def batch_committed(self) -> None:
        self.faults.clear()
        self._wary_batches = max(self._wary_batches - 1, 0)
        if not self.is_wary:
            self._dead_ends = 0

    def request_failed(self, agent_id: UUID, request: Read | Write, error: Exception) -> None:
        self._requests[_key(agent_id, request)] = _describe(error)
        self._has_pinned_request = True
        if len(self._requests) > _MOST_REQUESTS:
            del self._requests[next(iter(self._requests))]

    def against(self, agent_id: UUID, request: Read | Write) -> str | None:
        """The error that this request caused when it was sent before."""
        return self._requests.get(_key(agent_id, request)) if self._requests else None


class HopelessError(UserError):
    def __init__(self, error: str) -> None:
        super().__init__(
            "Dexaflow has stopped, since it keeps failing on something that it cannot set aside: "
            f"{error}\nNothing that was acknowledged is lost. If a new start ends the "
            "same way, restore a backup of the database, and please report it with the log."
        )


def cause_of(error: Exception) -> Exception:
    return error.cause if isinstance(error, BlamedError) else error


def is_outage(error: Exception) -> bool:
    """No work is to blame for a database that is full, locked or gone."""
    return isinstance(cause_of(error), StoreError)


def _describe(error: Exception) -> str:
    cause = cause_of(error)
    # A database's error goes on with the statement.
    first_line = str(cause).partition("\n")[0]
    return f"{type(cause).__name__}: {first_line[:300]}"


def _key(agent_id: UUID, request: Read | Write) -> tuple[UUID, type, int]:
    return agent_id, type(request), request.id if isinstance(request, Read) else request.seq
