"""Variables. The paths of one take the rest of the URL, since a key may have slashes."""

import json
from typing import Annotated, Any

from msgspec import structs
from pydantic import AfterValidator, Field

from dexaflow.api.bulk import BulkBody
from dexaflow.api.call import Call
from dexaflow.api.inputs import UpdateMask
from dexaflow.api.resources import Resource, Teamless
from dexaflow.api.routing import Routes
from dexaflow.api.secrets import masked_variable, variable_keeping_secrets
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.data import Variable
from dexaflow.model.settings import Settings
from dexaflow.store.browse.resources import VARIABLES

routes = Routes("/api/v2/variables")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2)


class VariableBody(Teamless):
    key: Annotated[str, Field(pattern=r"\S", max_length=250)]
    value: Annotated[Any, AfterValidator(_as_text)]
    description: str | None = None


def _variables(settings: Settings) -> Resource[Variable]:
    def build(key: str, fields: Json, old: Variable | None) -> Variable:
        new = structs.replace(old or Variable(key=key, value=None), **fields)
        return variable_keeping_secrets(new, old, settings)

    return Resource(Variable, "key", build)


@routes.get("", Role.OPERATOR)
def get_variables(call: Call) -> Json:
    page = call.page(VARIABLES)
    return collection("variables", [_view(call, variable) for variable in page.items], page)


@routes.post("", Role.OPERATOR, status=201)
def post_variable(call: Call, body: VariableBody) -> Json:
    return _view(call, _variables(call.settings).create(call, body))


@routes.patch("", Role.OPERATOR)
def bulk_variables(call: Call, body: BulkBody[VariableBody]) -> Json:
    return _variables(call.settings).bulk(call, body)


@routes.get("/{variable_key:path}", Role.OPERATOR)
def get_variable(call: Call, variable_key: str) -> Json:
    return _view(call, _variables(call.settings).find(call.tx, variable_key))


@routes.patch("/{variable_key:path}", Role.OPERATOR)
def patch_variable(
    call: Call, variable_key: str, body: VariableBody, update_mask: UpdateMask = None
) -> Json:
    return _view(call, _variables(call.settings).update(call, variable_key, body, update_mask))


@routes.delete("/{variable_key:path}", Role.OPERATOR, status=204)
def delete_variable(call: Call, variable_key: str) -> None:
    _variables(call.settings).delete(call, variable_key)


def _view(call: Call, variable: Variable) -> Json:
    shown = structs.asdict(masked_variable(variable, call.settings))
    return shown | {"is_encrypted": True, "team_name": None}
