from urllib.parse import quote

import pytest

from dexaflow.model.assets import Asset, AssetAlias, AssetAll, AssetNameRef
from dexaflow.model.questions import MappedPartition, TargetPartition
from dexaflow.model.spec import TaskSpec
from dexaflow.model.timetable import (
    AssetTriggeredTimetable,
    CronPartitionTimetable,
    PartitionedAssetTimetable,
    PartitionMapperSpec,
    Requirement,
)
from tests.scheduler.automation.world import World, january
from tests.support.api import serving

ORDERS, STOCK = Asset("orders", "s3://orders", extra={"token": "t"}), Asset("stock", "s3://stock")
OUTLET = {"type": "Asset", "name": "orders", "uri": "s3://orders"}


@pytest.fixture
def api(store, tmp_path):
    """`load` writes asset 1, and `report` waits for that and for asset 2."""
    with serving(store, tmp_path, rig=World) as api:
        api.rig.add("load", TaskSpec(task_id="write", outlets=(ORDERS, AssetAlias("exports"))))
        both = AssetTriggeredTimetable(AssetAll((ORDERS, STOCK)), batch_events=True)
        api.rig.add("report", TaskSpec(task_id="read", inlets=(ORDERS,)), timetable=both)
        yield api


def post(api, asset_id, **body):
    return api.send("POST", "/assets/events", {"asset_id": asset_id, **body})


def test_an_asset_shows_who_uses_it_and_hides_its_secrets(api):
    post(api, 1)
    asset = api.get("/assets/1")
    assert [it["dag_id"] for it in asset["scheduled_dags"]] == ["report"]
    assert [it["task_id"] for it in asset["producing_tasks"] + asset["consuming_tasks"]] == [
        "write",
        "read",
    ]
    assert (asset["extra"], asset["last_asset_event"]["id"]) == ({"token": "***"}, 1)
    assert api.column("/ui/assets", "name") == ["orders", "stock"]
    assert api.column("/ui/assets", "name", has_events=False) == ["stock"]
    assert api.column("/assets", "name", dag_ids="load,other") == ["orders"]
    assert api.get("/assets/aliases/1")["name"] == "exports"
    assert api.status("GET", "/assets/3") == api.status("GET", "/assets/aliases/2") == 404


def test_events_are_queued_until_they_trigger_a_run(api):
    post(api, 1, extra={'odd "key"': "a", "nul": "\0"})
    post(api, 1, extra={"nested": {"day": "mon"}})
    assert api.column("/dags/report/assets/queuedEvents", "asset_id") == [1, 1]
    assert api.get("/dags/report/assets/1/queuedEvents")["dag_display_name"] == "report"
    waiting = api.get("/ui/next_run_assets/report")["events"]
    assert [bool(it["last_update"]) for it in waiting] == [True, False]

    last = post(api, 2, extra={"day": "mon"})
    [run] = last["created_dagruns"]
    assert (last["extra"], run["triggering"]) == ({"day": "mon", "from_rest_api": True}, True)
    upstream = f"/dags/report/dagRuns/{quote(run['run_id'])}/upstreamAssetEvents"
    assert [it[0]["triggering"] for it in api.column(upstream, "created_dagruns")] == [0, 0, 1]
    assert api.column("/assets/1/queuedEvents", "dag_id") == []
    assert api.column("/assets/events", "id", extra="day=mon") == [3]
    assert api.column("/assets/events", "id", extra='odd "key"=a') == [1]
    assert api.column("/assets/events", "id", name_pattern="ord", order_by="-timestamp") == [2, 1]
    assert api.status("POST", "/assets/events", {"asset_id": 9}) == 404


def test_events_are_filtered_by_a_pattern_that_cannot_backtrack(api):
    for key in ("eu-1", "us-1", "a" * 200 + "!", None):
        post(api, 1, partition_key=key)
    for pattern, ids in {r"-\d$": [1, 2], "^eu": [1], "^(a+)+$": []}.items():
        assert api.column("/assets/events", "id", partition_key_regexp_pattern=pattern) == ids
    assert api.status("GET", "/assets/events?partition_key_regexp_pattern=(") == 400


def test_queued_events_can_be_withdrawn(api):
    for path in ("/assets/1", "/dags/report/assets", "/dags/report/assets/1"):
        post(api, 1)
        statuses = [api.status("DELETE", f"{path}/queuedEvents") for _ in range(2)]
        assert statuses == [204, 404]


def test_materialising_triggers_the_one_dag_that_produces_it(api):
    run = api.send("POST", "/assets/1/materialize")
    assert (run["dag_id"], run["run_type"]) == ("load", "asset_materialization")
    assert api.status("POST", "/assets/2/materialize") == 404
    api.rig.add("reload", TaskSpec(task_id="write", outlets=(ORDERS,)))
    assert api.status("POST", "/assets/1/materialize") == 409


def test_an_assets_state_can_be_edited(api):
    for key in ("a/b", "c"):
        api.send("PUT", f"/assets/1/state-store/{key}", {"value": {"at": key}})
    api.send("DELETE", "/assets/1/state-store/c")
    assert api.column("/assets/1/state-store", "value") == [{"at": "a/b"}]
    assert api.get("/assets/1/state-store/a%2Fb")["last_updated_by"]["kind"] == "api"
    assert api.status("PUT", "/assets/1/state-store/c", {"value": None}) == 422
    api.send("DELETE", "/assets/1/state-store")
    assert api.status("GET", "/assets/1/state-store/a%2Fb") == 404


def edges(api, **query):
    graph = api.get("/ui/dependencies", **query)
    found = {(edge["source_id"], edge["target_id"]) for edge in graph["edges"]}
    assert {node["id"] for node in graph["nodes"]} == {end for edge in found for end in edge}
    return found


def test_the_graph_joins_dags_through_assets_gates_and_triggers(api):
    by_name = AssetTriggeredTimetable(AssetNameRef("stock"))
    api.rig.add("audit", TaskSpec(task_id="next", triggers_dag="load"), timetable=by_name)
    api.rig.add("apart", TaskSpec(task_id="write", outlets=(Asset("other", "other"),)))
    gate = "dag:report-and-gate-0"
    assert edges(api, node_id="asset:1") == {
        ("dag:load", "asset:1"),
        ("dag:load", "asset-alias:exports"),
        ("asset:1", gate),
        ("asset:2", gate),
        (gate, "dag:report"),
        ("asset:2", "dag:audit"),
        ("dag:audit", "trigger:audit:load:next"),
        ("trigger:audit:load:next", "dag:load"),
    }
    assert ("dag:apart", "asset:3") in edges(api)
    assert edges(api, node_id="asset:1", dependency_type="data") >= {
        ("task:load__SEPARATOR__write", "asset:1"),
        ("asset:1", "task:report__SEPARATOR__read"),
    }


def test_a_pending_partition_shows_what_it_has_and_what_it_lacks(api):
    rollup = PartitionedAssetTimetable(
        ORDERS, batch_events=True, mappers=(PartitionMapperSpec(ORDERS, True, {}),)
    )
    api.rig.add("daily", timetable=rollup)
    post(api, 1, partition_key="am")
    halves = Requirement(asset=ORDERS.key, keys=frozenset({"am", "pm"}), count=2)
    api.rig.reply(api.rig.calls()[0], [MappedPartition((TargetPartition("mon", None, (halves,)),))])

    [listed] = api.get("/ui/partitioned_dag_runs")["partitioned_dag_runs"]
    assert (listed["state"], listed["total_received"], listed["total_required"]) == (
        "pending",
        1,
        2,
    )
    [asset] = api.get("/ui/pending_partitioned_dag_run/daily", partition_key="mon")["assets"]
    assert (asset["received_keys"], asset["required_keys"]) == (["am"], ["am", "pm"])
    next_run = api.get("/ui/next_run_assets/daily")
    assert (next_run["pending_partition_count"], next_run["events"][0]["is_rollup"]) == (1, True)


def test_each_partition_of_an_asset_has_the_state_of_its_last_run(api):
    api.rig.add(
        "load",
        TaskSpec(task_id="write", outlets=(ORDERS,)),
        timetable=CronPartitionTimetable("0 0 * * *", key_format="%d"),
        start_date=january(8),
        catchup=True,
    )
    api.rig.finish(api.rig.working("load")[0], task_outlets=[OUTLET])
    api.rig.finish(api.rig.working("load")[0], fail=True)
    page = api.get("/ui/assets/1/partitions")
    assert [(it["partition_key"], it["status"]) for it in page["partitions"]] == [
        ("10", "in_progress"),
        ("09", "failed"),
        ("08", "materialized"),
    ]
    assert api.column("/ui/assets/1/partitions", "partition_key", status="failed") == ["09"]
