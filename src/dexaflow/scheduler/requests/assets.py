"""Assets, their events, and the state store that each asset has."""

from typing import Any

from dexaflow.model.assets import Asset
from dexaflow.model.errors import NotFoundError
from dexaflow.model.lineage import (
    AssetEvent,
    AssetRecord,
    AssetStateEntry,
    StateWriter,
    run_reference,
)
from dexaflow.model.run import Run
from dexaflow.model.sdk.assets import (
    AssetRequest,
    DeleteAssetState,
    GetAssetByName,
    GetAssetByUri,
    GetAssetEvents,
    GetAssetsByAlias,
    GetAssetState,
    SetAssetState,
    ValidateInletsAndOutlets,
)
from dexaflow.model.sdk.refusal import ErrorResponse, ErrorType
from dexaflow.scheduler.requests.dispatch import (
    Caller,
    Response,
    answer,
    checked_key,
    checked_state,
    perform,
    response,
)
from dexaflow.store import assets


@answer.register
def _asset(request: GetAssetByName | GetAssetByUri, caller: Caller) -> Response:
    if asset := _find(request, caller):
        return _asset_result(asset)
    wanted = {"name": request.name} if request.name else {"uri": request.uri}
    return ErrorResponse(ErrorType.ASSET_NOT_FOUND, wanted)


@answer.register
def _alias(request: GetAssetsByAlias, caller: Caller) -> Response:
    members = assets.alias_assets(caller.batch.transaction, request.alias_name)
    return response("AssetsByAliasResult", assets=list(map(_asset_result, members)))


@answer.register
def _events(request: GetAssetEvents, caller: Caller) -> Response:
    asset = None if request.alias_name else _find(request, caller)
    if not (asset or request.alias_name):
        return response("AssetEventsResult", asset_events=[])
    selection = assets.EventSelection(
        asset_id=asset.id if asset else None,
        alias_name=request.alias_name,
        after=request.after,
        before=request.before,
        partition_key=request.partition_key,
        partition_pattern=request.partition_key_regexp_pattern,
        extra=request.extra,
    )
    tx = caller.batch.transaction
    events = assets.events(tx, selection, request.ascending, request.limit or None)
    subjects = assets.assets_by_id(tx, {event.asset_id for event in events})
    runs = assets.consuming_runs(tx, events)
    results = [_event_result(it, subjects[it.asset_id], runs.get(it.id, [])) for it in events]
    return response("AssetEventsResult", asset_events=results)


@answer.register
def _validate(request: ValidateInletsAndOutlets, caller: Caller) -> Response:
    instance = caller.own_try(request.ti_id)
    spec = caller.batch.engine.version(instance.version_id).spec
    inactive = [
        {"type": "Asset", "name": link.name, "uri": link.uri}
        for task in spec.tasks
        if task.task_id == instance.task_id
        for link in task.inlets + task.outlets
        if isinstance(link, Asset) and not caller.batch.engine.is_active(link.key)
    ]
    return response("InactiveAssetsResult", inactive_assets=inactive)


@answer.register
def _get_state(request: GetAssetState, caller: Caller) -> Response:
    asset = _find(request, caller)
    if asset and (entry := caller.batch.transaction.get(AssetStateEntry, asset.id, request.key)):
        return response("AssetStateStoreResult", value=entry.value)
    return ErrorResponse(ErrorType.ASSET_STORE_NOT_FOUND, {"key": request.key})


@perform.register
def _set_state(request: SetAssetState, caller: Caller) -> None:
    entry = AssetStateEntry(
        asset_id=_require(request, caller).id,
        key=checked_key(request.key),
        value=checked_state(request.value),
        updated_at=caller.batch.now,
        updated_by=_writer(caller),
    )
    caller.batch.save(entry)


@perform.register
def _delete_state(request: DeleteAssetState, caller: Caller) -> None:
    _writer(caller)
    assets.clear_asset_state(caller.batch.transaction, _require(request, caller).id, request.key)


def _writer(caller: Caller) -> StateWriter:
    """Refuses anyone but a watcher or a current try."""
    if caller.execution and caller.execution.is_watcher:
        return StateWriter(kind="watcher")
    instance = caller.own_try()
    return StateWriter(
        kind="task",
        dag_id=instance.dag_id,
        run_id=instance.run_id,
        task_id=instance.task_id,
        map_index=instance.map_index,
        task_instance_id=instance.id,
        try_number=instance.try_number,
    )


def _find(request: AssetRequest, caller: Caller) -> AssetRecord | None:
    return assets.find_asset(caller.batch.transaction, request.name, request.uri)


def _require(request: AssetRequest, caller: Caller) -> AssetRecord:
    if asset := _find(request, caller):
        return asset
    raise NotFoundError(f"No Dag declares the asset {request.name or request.uri!r}.")


def _asset_fields(asset: AssetRecord) -> dict[str, Any]:
    return {"name": asset.name, "uri": asset.uri, "group": asset.group, "extra": asset.extra}


def _asset_result(asset: AssetRecord) -> dict[str, Any]:
    return response("AssetResult", **_asset_fields(asset))


def _event_result(event: AssetEvent, asset: AssetRecord, runs: list[Run]) -> dict[str, Any]:
    return {
        **event.reference(),
        "id": event.id,
        "asset": _asset_fields(asset),
        "created_dagruns": [run_reference(run) for run in runs],
    }
