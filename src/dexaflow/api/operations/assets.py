"""Assets and aliases, and the state store of each asset."""

from dataclasses import replace

from msgspec import json

from dexaflow.api.call import Call
from dexaflow.api.inputs import Body, Id, PlainValue, ZonedMoment, invalid
from dexaflow.api.operations.run_changes import TriggerBody, start_run
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.api.views.assets import asset_views
from dexaflow.model.access import Role
from dexaflow.model.data import LONGEST_KEY
from dexaflow.model.errors import ConflictError, NotFoundError
from dexaflow.model.lineage import AliasRecord, AssetRole, AssetStateEntry, StateWriter
from dexaflow.model.states import RunType
from dexaflow.scheduler.batch import Batch
from dexaflow.store.assets import clear_asset_state
from dexaflow.store.browse.assets import ALIASES, ASSETS, STATE_ENTRIES, USES, ListedAsset

routes = Routes()

_ASSET = "/api/v2/assets/{asset_id}"
_MOST_STATE_BYTES = 65_535


class MaterializeBody(TriggerBody):
    logical_date: ZonedMoment | None = None


class StateBody(Body):
    value: PlainValue


@routes.get("/api/v2/assets", Role.VIEWER)
def get_assets(call: Call) -> Json:
    page = call.page(ASSETS)
    return collection("assets", asset_views(call, page.items), page)


@routes.get("/ui/assets", Role.VIEWER)
def get_assets_ui(call: Call) -> Json:
    page = call.page(replace(ASSETS, default_order=["-last_asset_event_timestamp"]))
    return collection("assets", asset_views(call, page.items), page)


@routes.get("/api/v2/assets/aliases", Role.VIEWER)
def get_asset_aliases(call: Call) -> Json:
    page = call.page(ALIASES)
    return collection("asset_aliases", page.items, page)


@routes.get("/api/v2/assets/aliases/{asset_alias_id}", Role.VIEWER)
def get_asset_alias(call: Call, asset_alias_id: Id) -> AliasRecord:
    if alias := call.tx.get(AliasRecord, asset_alias_id):
        return alias
    raise NotFoundError(f"There is no asset alias with the id {asset_alias_id}.")


@routes.get(_ASSET, Role.VIEWER)
def get_asset(call: Call, asset_id: Id) -> Json:
    return asset_views(call, [find_asset(call, asset_id)])[0]


@routes.post(_ASSET + "/materialize", Role.OPERATOR)
def materialize_asset(call: Call, asset_id: Id, body: MaterializeBody | None = None) -> Json:
    name = find_asset(call, asset_id).asset.name
    uses = USES.all(call.tx, asset_ids=[asset_id], role=AssetRole.OUTLET)
    if not (producers := sorted({use.dag_id for use in uses})):
        raise NotFoundError(f"No Dag has the asset {name!r} among its outlets.")
    if len(producers) > 1:
        raise ConflictError(
            f"Several Dags produce {name!r}. Trigger one of: {', '.join(producers)}."
        )
    return start_run(call, producers[0], body or MaterializeBody(), RunType.ASSET_MATERIALIZATION)


@routes.get(_ASSET + "/state-store", Role.VIEWER)
def list_asset_state_store(call: Call, asset_id: Id) -> Json:
    find_asset(call, asset_id)
    page = call.page(STATE_ENTRIES, asset_id=asset_id)
    return collection("asset_state_store", list(map(_entry_view, page.items)), page)


@routes.get(_ASSET + "/state-store/{key:path}", Role.VIEWER)
def get_asset_state_store(call: Call, asset_id: Id, key: str) -> Json:
    name = find_asset(call, asset_id).asset.name
    if entry := call.tx.get(AssetStateEntry, asset_id, key):
        return _entry_view(entry)
    raise NotFoundError(f"The asset {name!r} has no state under the key {key!r}.")


@routes.put(_ASSET + "/state-store/{key:path}", Role.OPERATOR, status=204)
def set_asset_state_store(call: Call, asset_id: Id, key: str, body: StateBody) -> None:
    find_asset(call, asset_id)
    if not 0 < len(key) <= LONGEST_KEY:
        raise invalid(f"A key has from 1 to {LONGEST_KEY} characters.", "path", "key")
    if body.value is None or len(json.encode(body.value)) > _MOST_STATE_BYTES:
        raise invalid(f"A value is not null, and has at most {_MOST_STATE_BYTES} bytes.", "body")

    def put(batch: Batch) -> None:
        writer = StateWriter(kind="api")
        batch.save(
            AssetStateEntry(
                asset_id=asset_id,
                key=key,
                value=body.value,
                updated_at=batch.now,
                updated_by=writer,
            )
        )

    call.edit(put)


@routes.delete(_ASSET + "/state-store/{key:path}", Role.OPERATOR, status=204)
def delete_asset_state_store(call: Call, asset_id: Id, key: str) -> None:
    find_asset(call, asset_id)
    call.edit(lambda batch: clear_asset_state(batch.transaction, asset_id, key))


@routes.delete(_ASSET + "/state-store", Role.OPERATOR, status=204)
def clear_asset_state_store(call: Call, asset_id: Id) -> None:
    find_asset(call, asset_id)
    call.edit(lambda batch: clear_asset_state(batch.transaction, asset_id))


def find_asset(call: Call, asset_id: int) -> ListedAsset:
    if listed := ASSETS.first(call.tx, id=[asset_id]):
        return listed
    raise NotFoundError(f"There is no asset with the id {asset_id}.")


def _entry_view(entry: AssetStateEntry) -> Json:
    return {
        "key": entry.key,
        "value": entry.value,
        "updated_at": entry.updated_at,
        "last_updated_by": entry.updated_by,
    }
