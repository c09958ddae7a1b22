"""Variables and Connections. The SDK has looked in the environment and secrets backends already.

A project that lists `connections` or `variables` has a `Grant`, and no others exist for it.
"""

from msgspec import structs

from dexaflow.model.changes import Changes
from dexaflow.model.codebase import Codebase
from dexaflow.model.data import Connection, Variable
from dexaflow.model.deployment import Grant
from dexaflow.model.errors import UserError
from dexaflow.model.sdk.reads import GetConnection, GetVariable, GetVariableKeys
from dexaflow.model.sdk.refusal import ErrorResponse, ErrorType
from dexaflow.model.sdk.writes import DeleteVariable, PutVariable
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.requests.dispatch import (
    Caller,
    Response,
    answer,
    checked_key,
    perform,
    response,
)
from dexaflow.store import lookups


def record_grant(batch: Batch, codebase: Codebase) -> None:
    """In the store, since a task may outlive the scheduler that served its codebase."""
    listed, tx = codebase.overrides, batch.transaction
    grant = Grant(codebase=codebase.key, connections=listed.connections, variables=listed.variables)
    if grant != (tx.get(Grant, codebase.key) or Grant(codebase=codebase.key)):
        tx.save(grant)


@answer.register
def _connection(request: GetConnection, caller: Caller) -> Response:
    with caller.batch.secrets() as secrets:
        connection = secrets.get(Connection, request.conn_id)
    if connection is None or not _grant(caller).has_connection(request.conn_id):
        return ErrorResponse(ErrorType.CONNECTION_NOT_FOUND, {"conn_id": request.conn_id})
    fields = structs.asdict(connection)
    del fields["description"]
    return response("ConnectionResult", **fields)


@answer.register
def _variable(request: GetVariable, caller: Caller) -> Response:
    with caller.batch.secrets() as secrets:
        variable = secrets.get(Variable, request.key)
    if variable is None or not _grant(caller).has_variable(request.key):
        return ErrorResponse(ErrorType.VARIABLE_NOT_FOUND, {"key": request.key})
    return response("VariableResult", key=variable.key, value=variable.value)


@answer.register
def _keys(request: GetVariableKeys, caller: Caller) -> Response:
    with caller.batch.secrets() as secrets:
        keys = lookups.variable_keys(secrets, request.prefix)
    keys = list(filter(_grant(caller).has_variable, keys))
    page = keys[request.offset : request.offset + request.limit]
    return response("VariableKeysResult", keys=page, total_entries=len(keys))


@perform.register
def _put(request: PutVariable, caller: Caller) -> None:
    _require_variable(caller, checked_key(request.key))
    changes = Changes()
    value = str(request.value)  # Airflow, too, stores None as text.
    changes.save(Variable(key=request.key, value=value, description=request.description))
    caller.batch.change_secrets(changes)


@perform.register
def _delete(request: DeleteVariable, caller: Caller) -> None:
    _require_variable(caller, request.key)
    changes = Changes()
    changes.delete(Variable(key=request.key, value=None))
    caller.batch.change_secrets(changes)


def _grant(caller: Caller) -> Grant:
    codebase = caller.codebase()
    return caller.batch.transaction.get(Grant, codebase) or Grant(codebase=codebase)


def _require_variable(caller: Caller, key: str) -> None:
    if not _grant(caller).has_variable(key):
        raise UserError(
            f"This project may not change the Variable {key!r}. "
            "Add it under `variables` in dexaflow.yaml."
        )
