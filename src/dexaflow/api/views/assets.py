"""Assets, their events, and the conditions that Dags put on them."""

from collections import defaultdict
from collections.abc import Sequence

from dexaflow.api.call import Call
from dexaflow.api.masking import masked
from dexaflow.api.views import Json
from dexaflow.model.lineage import AssetEvent, AssetRole, AssetUse, run_reference
from dexaflow.model.run import TaskInstance
from dexaflow.store import Transaction
from dexaflow.store.assets import assets_by_id, consuming_runs
from dexaflow.store.browse.assets import USES, ListedAsset, last_consumed, memberships
from dexaflow.store.browse.instances import NO_REGION, TRIES

_NO_SOURCE = {"source_region_id": None, "source_region_index": None}


def asset_views(call: Call, listed: Sequence[ListedAsset]) -> list[Json]:
    ids = [it.asset.id for it in listed]
    uses, aliases = defaultdict(list), defaultdict(list)
    for use in USES.all(call.tx, asset_ids=ids):
        uses[use.asset_id, use.role].append(_use_view(use))
    for alias, asset_id in memberships(call.tx, ids):
        aliases[asset_id].append(alias)
    return [
        {
            "id": asset.id,
            "name": asset.name,
            "uri": asset.uri,
            "group": asset.group,
            "extra": masked(asset.extra, call.settings),
            "created_at": asset.created_at,
            "updated_at": asset.updated_at,
            "scheduled_dags": uses[asset.id, AssetRole.SCHEDULE],
            "producing_tasks": uses[asset.id, AssetRole.OUTLET],
            "consuming_tasks": uses[asset.id, AssetRole.INLET],
            "aliases": aliases[asset.id],
            "watchers": [
                {"name": name, "trigger_id": number, "created_date": asset.updated_at}
                for number, name in enumerate(asset.watchers, start=1)
            ],
            "last_asset_event": {"id": last_event_id, "timestamp": last_event_at},
        }
        for asset, last_event_id, last_event_at in listed
    ]


def event_views(call: Call, events: Sequence[AssetEvent]) -> list[Json]:
    assets = assets_by_id(call.tx, {event.asset_id for event in events})
    runs = consumer_views(call.tx, events)
    source_ids = [event.source_try_id for event in events if event.source_try_id]
    regions = {each.id: _source_region(each) for each in TRIES.all(call.tx, ids=source_ids)}
    return [
        {
            **event.reference(),
            "id": event.id,
            "asset_id": event.asset_id,
            "name": assets[event.asset_id].name,
            "uri": assets[event.asset_id].uri,
            "group": assets[event.asset_id].group,
            "extra": masked(event.extra, call.settings),
            "source_task_instance_id": event.source_try_id,
            **regions.get(event.source_try_id or NO_REGION, _NO_SOURCE),
            "created_dagruns": runs[event.id],
        }
        for event in events
    ]


def consumer_views(tx: Transaction, events: Sequence[AssetEvent]) -> dict[int, list[Json]]:
    """The runs that each event went to, by its id."""
    runs = consuming_runs(tx, events)
    triggers = last_consumed(tx, [event.id for event in events])
    return {
        event.id: [
            run_reference(run) | {"triggering": triggers.get(run.key) == event.id}
            for run in runs.get(event.id, ())
        ]
        for event in events
    }


def _source_region(source: TaskInstance) -> Json:
    """The UI needs it for its link to a task instance in a loop."""
    region_id = source.region_id or NO_REGION
    return {"source_region_id": region_id, "source_region_index": source.region_index}


def _use_view(use: AssetUse) -> Json:
    view: Json = {"dag_id": use.dag_id, "created_at": use.created_at, "updated_at": use.created_at}
    if use.role is not AssetRole.SCHEDULE:
        view["task_id"] = use.task_id
    return view if use.role is AssetRole.INLET else view | {"team_name": None}
