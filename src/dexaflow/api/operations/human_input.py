"""Human in the loop: what tasks ask of people, and the answers."""

from typing import Annotated

from fastapi import HTTPException
from pydantic import Field

from dexaflow.api.call import Call
from dexaflow.api.finding import INSTANCE, RUN, Place, PlaceInPath, find_try, named
from dexaflow.api.inputs import Body, Int, Moment, PlainObject
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.api.views.instances import input_views
from dexaflow.model.access import Role
from dexaflow.model.commands import AnswerInput
from dexaflow.model.errors import NotFoundError
from dexaflow.model.run import InputRequest, Person
from dexaflow.store.browse.instances import INPUT_REQUESTS, ListedInput

routes = Routes()

REQUEST = INSTANCE + "/{map_index:index}/hitlDetails"


class Answer(Body, extra="ignore"):
    chosen_options: Annotated[list[str], Field(min_length=1)]
    params_input: PlainObject = Field(default_factory=dict)
    request_created_at: Moment | None = None


@routes.get(RUN + "/hitlDetails", Role.VIEWER)
def get_hitl_details(call: Call, dag_id: str, dag_run_id: str) -> Json:
    page = call.page(INPUT_REQUESTS, dag_id=named(dag_id), run_id=named(dag_run_id))
    return collection("hitl_details", input_views(call, page.items), page)


@routes.get(REQUEST, Role.VIEWER)
def get_hitl_detail(call: Call, place: PlaceInPath) -> Json:
    return input_views(call, [_find(call, place)])[0]


@routes.get(REQUEST + "/tries/{try_number}", Role.VIEWER)
def get_hitl_detail_try_detail(call: Call, place: PlaceInPath, try_number: Int) -> Json:
    return input_views(call, [_find(call, place, try_number)], history=True)[0]


@routes.patch(REQUEST, Role.OPERATOR)
def update_hitl_detail(call: Call, place: PlaceInPath, body: Answer) -> Json:
    request, instance = _find(call, place)
    name = call.user.username
    if request.assigned_users and all(person.id != name for person in request.assigned_users):
        raise HTTPException(403, f"{name} is not among the users whom this task asks.")
    command = AnswerInput(
        run=place.run,
        task=instance.key,
        person=Person(name, name),
        chosen_options=body.chosen_options,
        params_input=body.params_input,
        # The request whose users were checked.
        request_created_at=body.request_created_at or request.created_at,
    )
    answered = call.submit(command)
    names = ("responded_by", "responded_at", "chosen_options", "params_input")
    return {name: getattr(answered, name) for name in names}


def _find(call: Call, place: Place, try_number: int | None = None) -> ListedInput:
    instance = find_try(call, place, try_number)
    if not (request := call.tx.get(InputRequest, instance.id)):
        raise NotFoundError(f"Task {place.task_id!r} has not asked for input in this try.")
    return ListedInput(request, instance)
