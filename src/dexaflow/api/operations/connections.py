"""Connections."""

import json
from collections.abc import Sequence
from typing import Annotated

from msgspec import structs
from pydantic import AfterValidator, Field

from dexaflow.api.bulk import BulkBody
from dexaflow.api.call import Call
from dexaflow.api.inputs import Int, UpdateMask
from dexaflow.api.resources import Resource, Teamless
from dexaflow.api.routing import Routes
from dexaflow.api.secrets import connection_keeping_secrets, masked_connection
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.data import Connection
from dexaflow.store.browse.resources import CONNECTIONS

routes = Routes("/api/v2/connections")


def _json_object(extra: str) -> str:
    try:
        is_object = isinstance(json.loads(extra or "{}"), dict)
    except (ValueError, RecursionError):
        is_object = False
    if not is_object:
        raise ValueError('extra must be a JSON object, such as {"region": "north"}')
    return extra or "{}"


class ConnectionFields(Teamless):
    connection_id: Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=200)]
    description: str | None = None
    host: str | None = None
    login: str | None = None
    schema_: str | None = Field(None, alias="schema")
    port: Int | None = None
    password: str | None = None
    extra: Annotated[str, AfterValidator(_json_object)] | None = None


class ConnectionBody(ConnectionFields):
    conn_type: str


def _build(conn_id: str, fields: Json, old: Connection | None) -> Connection:
    new = structs.replace(old or Connection(conn_id=conn_id, conn_type=""), **fields)
    return connection_keeping_secrets(new, old)


STORED = Resource(Connection, "connection_id", _build)


@routes.get("", Role.OPERATOR)
def get_connections(call: Call) -> Json:
    page = call.page(CONNECTIONS)
    return collection("connections", _views(call, page.items), page)


@routes.post("", Role.OPERATOR, status=201)
def post_connection(call: Call, body: ConnectionBody) -> Json:
    return _views(call, [STORED.create(call, body)])[0]


@routes.patch("", Role.OPERATOR)
def bulk_connections(call: Call, body: BulkBody[ConnectionBody]) -> Json:
    return STORED.bulk(call, body)


@routes.get("/{connection_id}", Role.OPERATOR)
def get_connection(call: Call, connection_id: str) -> Json:
    return _views(call, [STORED.find(call.tx, connection_id)])[0]


@routes.patch("/{connection_id}", Role.OPERATOR)
def patch_connection(
    call: Call, connection_id: str, body: ConnectionBody, update_mask: UpdateMask = None
) -> Json:
    return _views(call, [STORED.update(call, connection_id, body, update_mask)])[0]


@routes.delete("/{connection_id}", Role.OPERATOR, status=204)
def delete_connection(call: Call, connection_id: str) -> None:
    STORED.delete(call, connection_id)


def _views(call: Call, connections: Sequence[Connection]) -> list[Json]:
    call.release()
    has_extras = any(each.extra not in (None, "{}") for each in connections)
    known = call.services.inventory.providers(call.services.scheduler) if has_extras else []

    def is_secret_field(name: str) -> bool:
        # Any field may be secret to a provider that has not been heard from.
        return any(providers is None or name in providers.secret_fields for _, providers in known)

    views = []
    for connection in connections:
        view = structs.asdict(masked_connection(connection, call.settings, is_secret_field))
        views.append({"connection_id": view.pop("conn_id"), **view, "team_name": None})
    return views
