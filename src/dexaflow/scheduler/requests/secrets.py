"""Variables and Connections. The SDK has looked in the environment and secrets backends already."""

from msgspec import structs

from dexaflow.model.changes import Changes
from dexaflow.model.data import Connection, Variable
from dexaflow.model.sdk.reads import GetConnection, GetVariable, GetVariableKeys
from dexaflow.model.sdk.refusal import ErrorResponse, ErrorType
from dexaflow.model.sdk.writes import DeleteVariable, PutVariable
from dexaflow.scheduler.requests.dispatch import Caller, Response, answer, perform, response
from dexaflow.store import lookups


@answer.register
def _connection(request: GetConnection, caller: Caller) -> Response:
    with caller.batch.secrets() as secrets:
        connection = secrets.get(Connection, request.conn_id)
    if connection is None:
        return ErrorResponse(ErrorType.CONNECTION_NOT_FOUND, {"conn_id": request.conn_id})
    fields = structs.asdict(connection)
    del fields["description"]
    return response("ConnectionResult", **fields)


@answer.register
def _variable(request: GetVariable, caller: Caller) -> Response:
    with caller.batch.secrets() as secrets:
        variable = secrets.get(Variable, request.key)
    if variable is None:
        return ErrorResponse(ErrorType.VARIABLE_NOT_FOUND, {"key": request.key})
    return response("VariableResult", key=variable.key, value=variable.value)


@answer.register
def _keys(request: GetVariableKeys, caller: Caller) -> Response:
    with caller.batch.secrets() as secrets:
        keys = lookups.variable_keys(secrets, request.prefix)
    page = keys[request.offset : request.offset + request.limit]
    return response("VariableKeysResult", keys=page, total_entries=len(keys))


@perform.register
def _put(request: PutVariable, caller: Caller) -> None:
    changes = Changes()
    changes.save(Variable(key=request.key, value=request.value, description=request.description))
    caller.batch.change_secrets(changes)


@perform.register
def _delete(request: DeleteVariable, caller: Caller) -> None:
    changes = Changes()
    changes.delete(Variable(key=request.key, value=None))
    caller.batch.change_secrets(changes)
