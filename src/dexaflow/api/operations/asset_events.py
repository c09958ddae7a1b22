"""Asset events: those that have happened, and those that Dags are still owed."""

from typing import Annotated, Any

from pydantic import Field

from dexaflow.api.call import Call
from dexaflow.api.finding import find_run
from dexaflow.api.inputs import Body, Id, Moment, PlainObject
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.api.views.assets import event_views
from dexaflow.model.access import Role
from dexaflow.model.errors import NotFoundError
from dexaflow.model.lineage import DropQueuedEvents, PostAssetEvent
from dexaflow.store.assets import consumed_events, has_partition_like
from dexaflow.store.browse.assets import EVENTS, QUEUED_EVENTS

routes = Routes("/api/v2")

_OF_ASSET = "/assets/{asset_id}/queuedEvents"
_OF_DAG = "/dags/{dag_id}/assets/queuedEvents"
_OF_BOTH = "/dags/{dag_id}/assets/{asset_id}/queuedEvents"


class EventBody(Body):
    asset_id: Id
    extra: PlainObject = Field(default_factory=dict)
    partition_key: Annotated[str, Field(pattern=r"\S", max_length=250)] | None = None
    access_control: dict[str, Any] | None = None
    """It is about teams, of which there are none."""


@routes.get("/assets/events", Role.VIEWER)
def get_asset_events(call: Call, partition_key_regexp_pattern: str | None = None) -> Json:
    pattern = partition_key_regexp_pattern
    page = call.page(EVENTS.where(has_partition_like(call.tx, pattern)) if pattern else EVENTS)
    return collection("asset_events", event_views(call, page.items), page)


@routes.post("/assets/events", Role.OPERATOR)
def create_asset_event(call: Call, body: EventBody) -> Json:
    extra = body.extra | {"from_rest_api": True}
    event = call.submit(PostAssetEvent(body.asset_id, extra, body.partition_key))
    return event_views(call, [event])[0]


@routes.get("/dags/{dag_id}/dagRuns/{dag_run_id}/upstreamAssetEvents", Role.VIEWER)
def get_upstream_asset_events(call: Call, dag_id: str, dag_run_id: str) -> Json:
    events = consumed_events(call.tx, find_run(call, dag_id, dag_run_id).key)
    return collection("asset_events", event_views(call, events))


@routes.get(_OF_ASSET, Role.VIEWER)
def get_asset_queued_events(call: Call, asset_id: Id, before: Moment | None = None) -> Json:
    return collection("queued_events", _queued(call, asset_id=asset_id, before=before))


@routes.get(_OF_DAG, Role.VIEWER)
def get_dag_asset_queued_events(call: Call, dag_id: str, before: Moment | None = None) -> Json:
    return collection("queued_events", _queued(call, dag_id=dag_id, before=before))


@routes.get(_OF_BOTH, Role.VIEWER)
def get_dag_asset_queued_event(
    call: Call, dag_id: str, asset_id: Id, before: Moment | None = None
) -> Json:
    if queued := _queued(call, dag_id=dag_id, asset_id=asset_id, before=before):
        return queued[0]
    raise NotFoundError(f"No event of asset {asset_id} is queued for Dag {dag_id!r}.")


@routes.delete(_OF_ASSET, Role.OPERATOR, status=204)
def delete_asset_queued_events(call: Call, asset_id: Id, before: Moment | None = None) -> None:
    _drop(call, DropQueuedEvents(asset_id=asset_id, before=before))


@routes.delete(_OF_DAG, Role.OPERATOR, status=204)
def delete_dag_asset_queued_events(call: Call, dag_id: str, before: Moment | None = None) -> None:
    _drop(call, DropQueuedEvents(dag_id=dag_id, before=before))


@routes.delete(_OF_BOTH, Role.OPERATOR, status=204)
def delete_dag_asset_queued_event(
    call: Call, dag_id: str, asset_id: Id, before: Moment | None = None
) -> None:
    _drop(call, DropQueuedEvents(dag_id=dag_id, asset_id=asset_id, before=before))


def _queued(call: Call, **filters: Any) -> list[Json]:
    return [
        {
            "dag_id": entry.dag_id,
            "dag_display_name": display_name,
            "asset_id": entry.asset_id,
            "created_at": entry.created_at,
        }
        for entry, display_name in QUEUED_EVENTS.all(call.tx, **filters)
    ]


def _drop(call: Call, command: DropQueuedEvents) -> None:
    if not call.submit(command):
        raise NotFoundError("No such event is queued.")
