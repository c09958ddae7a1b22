"""Finding what made our own code break, so that it cannot fail batch after batch."""

from datetime import datetime
from uuid import UUID

from dexaflow.model.faults import BlamedError, Fault
from dexaflow.model.protocol import Read, Write
from dexaflow.store import StoreError

_WARY_BATCHES = 1000
_MOST_REQUESTS = 1000


class Suspicion:
    """It outlasts the state, which is dropped with each failure."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        """The runs and Dags to set aside, until a commit has done so."""
        self._requests: dict[tuple[UUID, type, int], str] = {}
        self._wary_batches = 0

    @property
    def is_wary(self) -> bool:
        """Whether to write each record by itself and at once, which shows the one that fails."""
        return self._wary_batches > 0

    def batch_failed(self, error: Exception, now: datetime) -> None:
        if is_outage(error):
            return
        self._wary_batches = _WARY_BATCHES
        if isinstance(error, BlamedError):
            self.faults = [fault for fault in self.faults if fault.culprit != error.culprit]
            self.faults.append(Fault(error.culprit, _describe(error), now))

    def batch_committed(self) -> None:
        self.faults.clear()
        self._wary_batches = max(self._wary_batches - 1, 0)

    def request_failed(self, agent_id: UUID, request: Read | Write, error: Exception) -> None:
        self._requests[_key(agent_id, request)] = _describe(error)
        if len(self._requests) > _MOST_REQUESTS:
            del self._requests[next(iter(self._requests))]

    def against(self, agent_id: UUID, request: Read | Write) -> str | None:
        """The error that this request caused when it was sent before."""
        return self._requests.get(_key(agent_id, request)) if self._requests else None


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
