"""The audit log."""

from collections.abc import Sequence

from dexaflow.api.call import Call
from dexaflow.api.inputs import Id
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, cursor_collection
from dexaflow.model.access import Role
from dexaflow.model.errors import NotFoundError
from dexaflow.store.browse.dags import display_names
from dexaflow.store.browse.events import EVENTS, Event, events

routes = Routes("/api/v2/eventLogs")


@routes.get("", Role.VIEWER)
def get_event_logs(call: Call) -> Json:
    query = call.query(EVENTS)
    page = events(query.filters).page(call.tx, query)
    return cursor_collection("event_logs", _views(call, page.items), page)


@routes.get("/{event_log_id}", Role.VIEWER)
def get_event_log(call: Call, event_log_id: Id) -> Json:
    near = events({}, number=event_log_id).all(call.tx)
    if not (found := [event for event in near if event.number == event_log_id]):
        raise NotFoundError(f"The Event Log with id: `{event_log_id}` not found")
    return _views(call, found)[0]


def _views(call: Call, found: Sequence[Event]) -> list[Json]:
    names = display_names(call.tx, {event.dag_id for event in found})
    return [
        {name: value for name, value in event._asdict().items() if name not in ("id", "source")}
        | {
            "event_log_id": event.number,
            "owner_display_name": event.owner,
            "dag_display_name": names.get(event.dag_id or ""),
            "team_name": None,
        }
        for event in found
    ]
