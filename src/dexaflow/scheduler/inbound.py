"""What each message from an agent does to a batch."""

from collections.abc import Sequence
from uuid import UUID

from msgspec import Raw, msgpack

from dexaflow.model.agent import Agent, Refusal
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.events import AgentJoined, AgentLost, Reported
from dexaflow.model.protocol import Ack, Answer, Hello, Read, Report, ToAgent, Write
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.model.sdk.writes import SucceedTask
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.requests import Caller, answer, perform, task_state
from dexaflow.store import StoreError

_STATUS_CODES: dict[type[UserError], int] = {NotFoundError: 404, ConflictError: 409}


class Faults:
    """The requests on which our own code broke. A repeat is refused, so that the rest goes on."""

    def __init__(self) -> None:
        self._errors: dict[tuple[UUID, type, int], str] = {}

    def note(self, agent_id: UUID, request: Read | Write, error: Exception) -> None:
        self._errors[self._key(agent_id, request)] = repr(error)

    def check(self, agent_id: UUID, request: Read | Write) -> None:
        if self._errors and (error := self._errors.pop(self._key(agent_id, request), None)):
            raise UserError(f"Dexaflow failed on this request: {error}")

    @staticmethod
    def _key(agent_id: UUID, request: Read | Write) -> tuple[UUID, type, int]:
        return agent_id, type(request), request.id if isinstance(request, Read) else request.seq


def join(batch: Batch, hello: Hello) -> None:
    # A welcome renews the agent's lease, so it must come only from one who still may write.
    batch.transaction.begin()
    if hello.agent_id not in batch.state.agents:
        agent = batch.state.agents[hello.agent_id] = Agent(
            id=hello.agent_id, hostname=hello.hostname
        )
        batch.save(agent)
    batch.tell(AgentJoined(hello))


def lose(batch: Batch, agent_id: UUID, reason: str) -> None:
    batch.tell(AgentLost(agent_id, reason))
    if agent := batch.state.agents.pop(agent_id, None):
        batch.transaction.delete(agent)


def handle(
    batch: Batch, agent_id: UUID, requests: Sequence[Read | Write], faults: Faults
) -> list[ToAgent]:
    """The replies, which must not leave before the commit."""
    agent = batch.state.agents[agent_id]
    replies: list[ToAgent] = []
    refusals: dict[int, ErrorResponse] = {}
    last_write = None
    for request in requests:
        if isinstance(request, Read):
            response = _respond(batch, agent_id, request, faults)
            raises = isinstance(response, ErrorResponse) and response.raises
            replies.append(Answer(request.id, Raw(msgpack.encode(response)), raises))
        else:
            last_write = request.seq
            if refusal := _write_once(batch, agent, request, faults):
                refusals[request.seq] = refusal
    if last_write is not None:
        replies.append(Ack(last_write, refusals))
    return replies


def _write_once(batch: Batch, agent: Agent, write: Write, faults: Faults) -> ErrorResponse | None:
    if write.seq <= agent.last_seq:
        first = batch.transaction.get(Refusal, agent.id, write.seq)
        return first.error if first else None
    response = _respond(batch, agent.id, write, faults)
    agent.last_seq = write.seq
    batch.save(agent)
    if isinstance(response, ErrorResponse):
        batch.save(Refusal(agent_id=agent.id, seq=write.seq, error=response))
        return response
    return None


def _respond(batch: Batch, agent_id: UUID, request: Read | Write, faults: Faults) -> object:
    try:
        faults.check(agent_id, request)
        caller = Caller(batch, agent_id, request.caller_id)
        if isinstance(request, Read):
            return answer(request.request, caller)
        if isinstance(request.body, Report):
            _report(caller, request.body)
            return None
        return perform(request.body, caller)
    except StoreError:
        raise
    except UserError as error:
        return ErrorResponse.rejection(str(error), _STATUS_CODES.get(type(error), 400))
    except Exception as error:
        faults.note(agent_id, request, error)
        raise


def _report(caller: Caller, report: Report) -> None:
    caller.batch.tell(Reported(caller.id, report))
    if isinstance(report, SucceedTask) and caller.batch.state.settings.clear_on_success:
        task_state.clear_after_success(caller)
