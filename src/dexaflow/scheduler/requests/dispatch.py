"""Who asks, and the two functions with which each subject registers its requests.

A handler raises `UserError` where Airflow's API server would answer with an error status.
"""

from functools import singledispatch
from math import isfinite
from typing import Any
from uuid import UUID

from dexaflow.model.data import LONGEST_KEY
from dexaflow.model.errors import ConflictError, UserError
from dexaflow.model.run import TaskInstance
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.scheduler.batch import Batch

Response = dict[str, Any] | ErrorResponse


class Caller:
    """An execution, or a call such as a parse, which has no task instance."""

    def __init__(self, batch: Batch, agent_id: UUID, caller_id: UUID) -> None:
        self.batch = batch
        self.id = caller_id
        self.execution = batch.engine.execution(caller_id)
        if self.execution and self.execution.agent_id != agent_id:
            raise UserError("This execution belongs to another agent.")

    def codebase(self) -> str:
        """Whose code asks. Only one that is running has any."""
        if self.execution:
            found = self.batch.engine.codebase_of(self.execution)
        else:
            found = self.batch.agents.codebase_of_call(self.id)
        if found is None:
            raise ConflictError("This process no longer runs a task, or imports a Dag file.")
        return found

    def own_try(self, try_id: UUID | None = None) -> TaskInstance:
        """The only one that it may change."""
        instance = self.batch.engine.instance_of(self.id)
        if instance is None:
            raise ConflictError("This process no longer runs a current try of a task.")
        if try_id and try_id != instance.id:
            raise UserError("A task can change only its own state.")
        return instance


@singledispatch
def answer(request: object, caller: Caller) -> Response:
    raise NotImplementedError(type(request).__name__)


@singledispatch
def perform(request: object, caller: Caller) -> ErrorResponse | None:
    raise NotImplementedError(type(request).__name__)


def checked_key(key: str) -> str:
    if len(key) > LONGEST_KEY:
        raise UserError(
            f"The key {key[:40]!r}... has {len(key):,} characters, and the limit is {LONGEST_KEY}."
        )
    return key


def checked_state(value: Any) -> Any:
    """A state store keeps JSON, in which these would turn into null."""
    if isinstance(value, float) and not isfinite(value):
        raise UserError(f"A state store takes only finite numbers, and not {value}.")
    return value


def response(sdk_type: str, /, **fields: Any) -> dict[str, Any]:
    return {"type": sdk_type, **fields}
