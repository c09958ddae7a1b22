"""What a Dag is waiting for from its assets, and the state of each asset's partitions."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, get_args

from fastapi import Query

from dexaflow.api.call import Call
from dexaflow.api.finding import find_version
from dexaflow.api.inputs import Count, Id
from dexaflow.api.operations.assets import find_asset
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json
from dexaflow.api.views.assets import consumer_views
from dexaflow.api.views.dags import asset_expression
from dexaflow.model.access import Role
from dexaflow.model.assets import Asset, links_of
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.lineage import AssetEvent, AssetRecord, PartitionRun
from dexaflow.model.run import Run
from dexaflow.model.states import RunState
from dexaflow.model.timetable import PartitionedAssetTimetable, Requirement, Timetable
from dexaflow.store.browse.assets import (
    ASSETS,
    PARTITION_RUNS,
    QUEUED_EVENTS,
    ListedAsset,
    last_event_of_each_partition,
    partition_producers,
)

routes = Routes("/ui")

Status = Literal["materialized", "in_progress", "failed"]


@routes.get("/next_run_assets/{dag_id}", Role.VIEWER)
def next_run_assets(call: Call, dag_id: str) -> Json:
    timetable = _timetable(call, dag_id)
    pending = PARTITION_RUNS.all(call.tx, dag_id=dag_id, has_created_dag_run_id=False)
    queued = {entry.asset_id for entry, _ in QUEUED_EVENTS.all(call.tx, dag_id=dag_id)}
    assets, events = _scheduling_assets(call, timetable), []
    for asset, _, last_event_at in assets:
        progress = _progress(pending[-1].partition if pending else None, asset, timetable)
        has_arrived = asset.id in queued or progress["received_count"] >= progress["required_count"]
        names = {"id": asset.id, "name": asset.name, "uri": asset.uri}
        events.append(names | progress | {"last_update": last_event_at if has_arrived else None})
    return {
        "asset_expression": _expression(timetable, assets),
        "events": events,
        "scheduling_asset_count": len(events),
        "pending_partition_count": len(pending) if timetable.partitioned else None,
    }


@routes.get("/partitioned_dag_runs", Role.VIEWER)
def get_partitioned_dag_runs(call: Call, dag_id: str | None = None) -> Json:
    page = call.page(PARTITION_RUNS, dag_id=dag_id)
    dag_ids = {dag_id} if dag_id else {partition.dag_id for partition, _ in page.items}
    timetables = {each: _timetable(call, each) for each in dag_ids}
    assets = {each: _scheduling_assets(call, timetables[each]) for each in dag_ids}
    views = [
        _partition_run_view(partition, assets[partition.dag_id], timetables[partition.dag_id])
        | {"state": state or "pending"}
        for partition, state in page.items
    ]
    expressions = {each: _expression(timetables[each], assets[each]) for each in dag_ids}
    return {
        "partitioned_dag_runs": views,
        "total": page.total,
        "asset_expressions": None if dag_id else expressions,
    }


@routes.get("/pending_partitioned_dag_run/{dag_id}", Role.VIEWER)
def get_pending_partitioned_dag_run(
    call: Call, dag_id: str, partition_key: str, partitioned_dag_run_id: Id | None = None
) -> Json:
    found = PARTITION_RUNS.first(
        call.tx,
        dag_id=dag_id,
        partition_key=partition_key,
        id=partitioned_dag_run_id,
        has_created_dag_run_id=False,
    )
    if not found:
        raise NotFoundError(f"Dag {dag_id!r} is not waiting for the partition {partition_key!r}.")
    timetable = _timetable(call, dag_id)
    assets = _scheduling_assets(call, timetable)
    details = []
    for asset, _, _ in assets:
        progress = _progress(found.partition, asset, timetable)
        names = {"asset_id": asset.id, "asset_name": asset.name, "asset_uri": asset.uri}
        received = progress["received_count"] >= progress["required_count"]
        details.append(names | progress | {"received": received, "hidden": False})
    return _partition_run_view(found.partition, assets, timetable) | {
        "updated_at": found.partition.updated_at,
        "assets": details,
        "asset_expression": _expression(timetable, assets),
    }


def _timetable(call: Call, dag_id: str) -> Timetable:
    return find_version(call, dag_id).spec.timetable


def _scheduling_assets(call: Call, timetable: Timetable) -> list[ListedAsset]:
    keys = {link.key for link in links_of(timetable.asset_condition) if isinstance(link, Asset)}
    found = ASSETS.all(call.tx, name=[key.name for key in keys])
    return sorted((it for it in found if it.asset.key in keys), key=lambda it: it.asset.uri)


def _expression(timetable: Timetable, assets: list[ListedAsset]) -> Json | None:
    return asset_expression(timetable.asset_condition, {it.asset.key: it.asset.id for it in assets})


def _progress(partition: PartitionRun | None, asset: AssetRecord, timetable: Timetable) -> Json:
    mappers = timetable.mappers if isinstance(timetable, PartitionedAssetTimetable) else ()
    requirements = partition.requirements if partition else ()
    need = next((it for it in requirements if it.asset == asset.key), Requirement(asset=asset.key))
    received = partition.received(asset.id) if partition else set()
    return {
        "received_keys": sorted(received),
        "received_count": need.counted(received),
        "required_keys": sorted(need.keys or ([partition.partition_key] if partition else [])),
        "required_count": len(need.keys) if need.keys else 1,
        "is_rollup": any(
            mapper.is_rollup and mapper.asset.key == asset.key
            for mapper in mappers
            if isinstance(mapper.asset, Asset)
        ),
        "mapper_error": need.failed,
        "asset_inactive": not asset.is_active,
    }


def _partition_run_view(
    partition: PartitionRun, assets: list[ListedAsset], timetable: Timetable
) -> Json:
    progress = [_progress(partition, listed.asset, timetable) for listed in assets]
    return {
        "id": partition.id,
        "dag_id": partition.dag_id,
        "partition_key": partition.partition_key,
        "created_at": partition.created_at,
        "created_dag_run_id": partition.run_id,
        "total_received": sum(it["received_count"] for it in progress),
        "total_required": sum(it["required_count"] for it in progress),
    }


class _Partition(NamedTuple):
    """One partition of an asset, with its last event and the last run that was to write it."""

    key: str
    event: AssetEvent | None
    run: Run | None

    @property
    def status(self) -> Status | None:
        run, event = self.run, self.event
        if run and (not event or event.timestamp < (run.queued_at or run.run_after)):
            if not run.state.finished:
                return "in_progress"
            if run.state is RunState.FAILED:
                return "failed"
        return "materialized" if event else None


_ORDERS: dict[str, Callable[[_Partition], Any]] = {
    "partition_key": lambda it: it.key,
    "status": lambda it: it.status,
    "last_event_timestamp": lambda it: it.event and it.event.timestamp,
    "last_producer_run": lambda it: it.run and it.run.start_date,
}


@routes.get("/assets/{asset_id}/partitions", Role.VIEWER)
def get_asset_partitions(
    call: Call,
    asset_id: Id,
    status: Annotated[list[Status] | None, Query()] = None,
    partition_key_pattern: str = "",
    order_by: str = "-partition_key",
    limit: Count = 50,
    offset: Count = 0,
) -> Json:
    find_asset(call, asset_id)
    if not (order := _ORDERS.get(order_by.removeprefix("-"))):
        raise UserError(f"Cannot order by {order_by!r}. The fields are: {', '.join(_ORDERS)}.")
    events = {str(it.partition_key): it for it in last_event_of_each_partition(call.tx, asset_id)}
    runs = {str(it.partition_key): it for it in partition_producers(call.tx, asset_id)}
    partitions = [
        _Partition(key, events.get(key), runs.get(key))
        for key in sorted(events.keys() | runs.keys())
        if partition_key_pattern.lower() in key.lower()
    ]
    counts = Counter(it.status for it in partitions)
    chosen = [it for it in partitions if it.status in (status or get_args(Status))]
    ordered = sorted(filter(order, chosen), key=order, reverse=order_by.startswith("-"))
    ordered += [it for it in chosen if not order(it)]
    page = ordered[offset : offset + min(limit, call.settings.maximum_page_limit)]
    consumers = consumer_views(call.tx, [it.event for it in page if it.event])
    return {
        "partitions": [_partition_view(it, consumers) for it in page],
        "total_entries": len(chosen),
        "status_counts": {name: counts[name] for name in get_args(Status)},
    }


def _partition_view(partition: _Partition, consumers: dict[int, list[Json]]) -> Json:
    key, event, run = partition
    producer = ("dag_id", "run_id", "state", "start_date", "end_date")
    return {
        "partition_key": key,
        "status": partition.status,
        "last_event_id": event and event.id,
        "last_event_timestamp": event and event.timestamp,
        "last_producer_run": run and {name: getattr(run, name) for name in producer},
        "consumer_runs": consumers[event.id] if event else [],
    }
