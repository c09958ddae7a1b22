"""Human in the loop: what a task asks of a person, and the answer."""

from dexaflow.model.commands import RecordInput, RequestInput
from dexaflow.model.errors import NotFoundError
from dexaflow.model.run import InputRequest
from dexaflow.model.sdk.reads import GetHITLDetailResponse
from dexaflow.model.sdk.writes import CreateHITLDetailPayload, UpdateHITLDetail
from dexaflow.scheduler.requests.dispatch import Caller, Response, answer, perform, response


@perform.register
def _ask(request: CreateHITLDetailPayload, caller: Caller) -> None:
    caller.own_try(request.ti_id)
    caller.batch.command(RequestInput(caller.id, request))


@perform.register
def _record(request: UpdateHITLDetail, caller: Caller) -> None:
    caller.own_try(request.ti_id)
    caller.batch.command(RecordInput(caller.id, request))


@answer.register
def _answer(request: GetHITLDetailResponse, caller: Caller) -> Response:
    asked = caller.batch.transaction.get(InputRequest, request.ti_id)
    if asked is None:
        raise NotFoundError("This try has not asked for input.")
    return response(
        "HITLDetailResponseResult",
        response_received=asked.responded_at is not None,
        responded_by_user=asked.responded_by,
        responded_at=asked.responded_at,
        chosen_options=asked.chosen_options,
        params_input=asked.params_input,
    )
