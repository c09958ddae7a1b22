"""Calls to a Dag's own code, such as a custom timetable, whose answers come back as events."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar
from uuid import UUID

from dexaflow.engine.memory.world import World
from dexaflow.model.errors import UserError
from dexaflow.model.instructions import Ask
from dexaflow.model.protocol import Call, Job, Returned

T = TypeVar("T")

_LONGEST_WAIT = timedelta(minutes=5)


def backoff(failures: int) -> timedelta:
    """Two seconds, and then twice as long each time."""
    return min(timedelta(seconds=2 ** min(failures, 10)), _LONGEST_WAIT)


class RuntimeCalls:
    """Nothing of this is stored: an engine that starts afresh asks again."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._open: dict[UUID, tuple[Any, Callable[[Any], None], Callable[[str], None]]] = {}

    def ask(
        self,
        dag_id: str,
        job: Job,
        returns: type[T],
        answered: Callable[[T], None],
        failed: Callable[[str], None],
    ) -> UUID:
        call = Call(self._world.new_id(), self._world.dags[dag_id].version.origin.codebase, job)
        self._open[call.id] = returns, answered, failed
        self._world.instructions.append(Ask(call))
        return call.id

    def cancel(self, call_id: UUID | None) -> None:
        if call_id:
            self._open.pop(call_id, None)

    def returned(self, returned: Returned) -> None:
        if returned.call_id not in self._open:
            return None
        returns, answered, failed = self._open.pop(returned.call_id)
        try:
            value = returned.result(returns)
        except UserError as error:
            return failed(str(error))
        return answered(value)
