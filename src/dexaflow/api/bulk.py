"""Airflow's bulk form: a list of actions, each on several entities, with an outcome for each."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import Field

from dexaflow.api.errors import status_of
from dexaflow.api.inputs import Body
from dexaflow.api.views import Json
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.store import StoreError

E = TypeVar("E", bound=Body)


class Create(Body, Generic[E]):
    action: Literal["create"]
    entities: list[E]
    action_on_existence: Literal["fail", "skip", "overwrite"] = "fail"


class Update(Body, Generic[E]):
    action: Literal["update"]
    entities: list[E]
    update_mask: list[str] | None = None
    action_on_non_existence: Literal["fail", "skip"] = "fail"


class Delete(Body, Generic[E]):
    action: Literal["delete"]
    entities: list[str | E]
    action_on_non_existence: Literal["fail", "skip"] = "fail"


class BulkBody(Body, Generic[E]):
    actions: list[Annotated[Create[E] | Update[E] | Delete[E], Field(discriminator="action")]]


Step = Callable[[], list[str]]
"""Changes one entity, and returns the names of what it changed."""
Planner = Callable[[Any, Any], Step]
"""Given an entity and its action, checks that it can be done and returns the step that does it."""


def run_bulk(body: BulkBody[Any], planners: Mapping[str, Planner]) -> Json:
    """An action does nothing if any of its entities fails the check, unless that may be skipped."""
    outcomes: Json = dict.fromkeys(("create", "update", "delete"))
    for action in body.actions:
        outcome = outcomes[action.action] = outcomes[action.action] or {"success": [], "errors": []}
        if not (plan := planners.get(action.action)):
            error = f"These cannot be {action.action}d in bulk."
            outcome["errors"].append({"error": error, "status_code": 405})
            continue
        for step in _attempt(outcome, _plan_all, plan, action):
            outcome["success"] += _attempt(outcome, step)
    return outcomes


def _plan_all(plan: Planner, action: Create[Any] | Update[Any] | Delete[Any]) -> list[Step]:
    steps = []
    for entity in action.entities:
        try:
            steps.append(plan(entity, action))
        except NotFoundError:
            if isinstance(action, Create) or action.action_on_non_existence == "fail":
                raise
    return steps


def _attempt(outcome: Json, work: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
    try:
        return work(*arguments)
    except StoreError:
        raise
    except UserError as error:
        outcome["errors"].append({"error": str(error), "status_code": status_of(error)})
        return []
