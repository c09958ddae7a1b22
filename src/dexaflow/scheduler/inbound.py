"""What each message from an agent does to a batch."""

from collections.abc import Sequence
from uuid import UUID

from msgspec import Raw, msgpack

from dexaflow.model.agent import Agent, Refusal
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.events import AgentJoined, AgentLost, Reported
from dexaflow.model.faults import blaming
from dexaflow.model.instructions import WriteLog
from dexaflow.model.protocol import (
    UNENCODABLE,
    Ack,
    Answer,
    Exited,
    Hello,
    Read,
    Report,
    ToAgent,
    Write,
)
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.model.sdk.writes import SucceedTask
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.containment import Containment, cause_of, is_outage
from dexaflow.scheduler.requests import Caller, answer, perform, task_state
from dexaflow.store import StoreError

_STATUS_CODES: dict[type[UserError], int] = {NotFoundError: 404, ConflictError: 409}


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
    batch: Batch, agent_id: UUID, requests: Sequence[Read | Write], containment: Containment
) -> list[ToAgent]:
    """The replies, which must not leave before the commit."""
    agent = batch.state.agents[agent_id]
    replies: list[ToAgent] = []
    refusals: dict[int, ErrorResponse] = {}
    last_write = None
    for request in requests:
        if isinstance(request, Read):
            response = _respond(batch, agent_id, request, containment)
            replies.append(_answer(request, response))
        else:
            last_write = request.seq
            if refusal := _write_once(batch, agent, request, containment):
                refusals[request.seq] = refusal
    if last_write is not None:
        replies.append(Ack(last_write, refusals))
    return replies


def _answer(read: Read, response: object) -> Answer:
    try:
        body = msgpack.encode(response)
    except UNENCODABLE as error:
        return _answer(read, ErrorResponse.rejection(f"The answer cannot be sent: {error}"))
    return Answer(read.id, Raw(body), isinstance(response, ErrorResponse) and response.raises)


def _write_once(
    batch: Batch, agent: Agent, write: Write, containment: Containment
) -> ErrorResponse | None:
    if write.seq <= agent.last_seq:
        first = batch.transaction.get(Refusal, agent.id, write.seq)
        return first.error if first else None
    response = _respond(batch, agent.id, write, containment)
    agent.last_seq = write.seq
    batch.save(agent)
    if isinstance(response, ErrorResponse):
        batch.save(Refusal(agent_id=agent.id, seq=write.seq, error=response))
        return response
    return None


def _respond(
    batch: Batch, agent_id: UUID, request: Read | Write, containment: Containment
) -> object:
    error_before = containment.against(agent_id, request)
    if batch.is_wary:
        batch.write()
    try:
        caller = Caller(batch, agent_id, request.caller_id)
        if error_before:
            return _refuse(caller, request, error_before)
        response = _serve(caller, request)
        if batch.is_wary:
            batch.write()
        return response
    except StoreError:
        raise
    except UserError as error:
        return ErrorResponse.rejection(str(error), _STATUS_CODES.get(type(error), 400))
    except Exception as error:
        if error_before or is_outage(error):
            raise
        # Otherwise it may have tripped over what an earlier request left to be written.
        if batch.is_wary:
            containment.request_failed(agent_id, request, error)
        # The request takes the blame, and not its whole run.
        raise cause_of(error) from None


def _serve(caller: Caller, request: Read | Write) -> object:
    if isinstance(request, Read):
        return answer(request.request, caller)
    if isinstance(request.body, Report):
        _report(caller, request.body)
        return None
    return perform(request.body, caller)


def _refuse(caller: Caller, request: Read | Write, error: str) -> ErrorResponse:
    """Of a request on which our own code broke. An execution that has ended must still end."""
    what = request.request if isinstance(request, Read) else request.body
    reason = f"Dexaflow failed on the request {type(what).__name__}: {error}"
    if caller.execution and isinstance(what, Exited):
        with blaming(caller.execution.run_key):
            _report(caller, Exited(caller.batch.now, failure=reason))
    elif caller.execution:
        caller.batch.instructions.append(WriteLog(caller.execution.subject_id, reason, "error"))
    return ErrorResponse.rejection(reason)


def _report(caller: Caller, report: Report) -> None:
    caller.batch.tell(Reported(caller.id, report))
    if isinstance(report, SucceedTask) and caller.batch.state.settings.clear_on_success:
        task_state.clear_after_success(caller)
