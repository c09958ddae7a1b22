import pytest

from dexaflow.model.assets import (
    Asset,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetNameRef,
    AssetUriRef,
    AssetWatcher,
)
from dexaflow.model.commands import ClearRun, DeleteDag, RetireDag
from dexaflow.model.lineage import (
    AssetEvent,
    AssetRecord,
    AssetStateEntry,
    DropQueuedEvents,
    PostAssetEvent,
    QueuedEvent,
)
from dexaflow.model.protocol import Exited, Started, Stop, TriggerFired, TriggerWork
from dexaflow.model.sdk import assets as sdk
from dexaflow.model.spec import Literals, TaskSpec
from dexaflow.model.states import SchedulingState
from dexaflow.model.timetable import AssetGatedTimetable, AssetTriggeredTimetable
from tests.scheduler.automation.world import DAILY, january
from tests.scheduler.rig import Task

A, B = Asset("a", "s3://a"), Asset("b", "s3://b")
OUTLET = {"type": "Asset", "name": "a", "uri": "s3://a"}
KEY = {"name": "a", "uri": "s3://a"}


def on(condition, batch=False):
    return AssetTriggeredTimetable(condition, batch_events=batch)


def post(world, asset, number):
    [record] = (it for it in world.records(AssetRecord) if it.key == asset.key)
    world.command(PostAssetEvent(record.id, {"n": number}))


def events_of(start):
    return start.work.startup.ti_context.dag_run.consumed_asset_events


def numbers(starts):
    """Which events each of these tasks was told of."""
    return [[event["extra"]["n"] for event in events_of(start)] for start in starts]


def start_producer(world, *outlets, **fields):
    world.add("producer", TaskSpec(task_id="write", outlets=outlets, **fields))
    world.trigger(dag_id="producer")


def test_a_tasks_success_starts_its_consumer_in_the_same_commit(world):
    world.add(timetable=on(A))
    start_producer(world, A)
    events = [{"dest_asset_key": KEY, "extra": {"rows": 3}}]
    world.finish_all("producer", task_outlets=[OUTLET], outlet_events=events)
    [[event]] = map(events_of, world.working())
    assert (event["extra"], event["source_dag_id"]) == ({"rows": 3}, "producer")
    assert world.runs()[0].run_id.startswith("asset_triggered__2025-01-10T12:00:00+00:00_")


def test_an_extra_that_is_no_dict_is_kept_in_one(world):
    start_producer(world, A)
    events = [{"dest_asset_key": KEY, "extra": [1, 2]}]
    world.finish_all("producer", task_outlets=[OUTLET], outlet_events=events)
    assert world.records(AssetEvent)[0].extra == {"value": [1, 2]}


def test_a_failed_task_updates_nothing(world):
    start_producer(world, A)
    world.finish_all("producer", fail=True)
    assert world.records(AssetEvent) == []


@pytest.mark.parametrize("fault", ["fails", "holds but reports failure"])
def test_a_success_that_is_repeated_after_a_commit_in_doubt_is_one_event(world, fault):
    world.add(timetable=on(A))
    start_producer(world, A)
    world.unreliable.next_commit = fault
    world.finish_all("producer", task_outlets=[OUTLET])
    world.agent.connect()
    assert (len(world.records(AssetEvent)), len(world.runs())) == (1, 1)


@pytest.mark.parametrize(
    ("batch", "expected"), [(False, [[0], [1], [2], [3]]), (True, [[0], [1, 2, 3]])]
)
def test_events_that_arrive_while_the_consumer_is_busy_all_reach_it(world, batch, expected):
    world.add(timetable=on(A, batch), max_active_runs=1)
    for number in range(4):
        post(world, A, number)
    world.restart_at(world.now)
    assert numbers(world.finish_all()) == expected
    assert world.records(QueuedEvent) == []


@pytest.mark.parametrize("batch", [False, True])
def test_each_of_five_mapped_instances_gives_an_event_that_is_consumed_once(world, batch):
    world.add(timetable=on(A, batch))
    start_producer(world, A, expansion=Literals(5))
    world.finish_all("producer", task_outlets=[OUTLET])
    indexes = [[it["source_map_index"] for it in events_of(start)] for start in world.working()]
    assert sorted(indexes) == [[0], [1], [2], [3], [4]]


def test_all_waits_for_each_asset_and_then_takes_every_event(world):
    world.add(timetable=on(AssetAll((A, B)), batch=True))
    post(world, A, 1)
    post(world, A, 2)
    assert world.runs() == []
    post(world, B, 3)
    post(world, B, 4)
    assert numbers(world.working()) == [[1, 2, 3]]


def test_references_stand_for_the_assets_that_others_declare(world):
    world.add(timetable=on(AssetAny((AssetNameRef("a"), AssetUriRef("s3://b")))))
    start_producer(world, A, B)
    post(world, B, 1)
    post(world, A, 2)
    assert numbers(world.working()) == [[1], [2]]


def test_an_alias_carries_an_asset_that_no_file_declares(world):
    world.add(timetable=on(AssetAlias("x")))
    start_producer(world, AssetAlias("x"), AssetAlias("y"))
    world.finish_all(
        "producer",
        task_outlets=[{"type": "AssetAlias", "name": name} for name in "xy"],
        outlet_events=[
            {"source_alias_name": name, "dest_asset_key": KEY, "extra": {"n": 1}} for name in "xyz"
        ],
    )
    [start] = world.working()
    assert [it["source_aliases"] for it in events_of(start)] == [[{"name": "x"}, {"name": "y"}]]
    task = Task(world.agent, start)
    assert [it["uri"] for it in task.ask(sdk.GetAssetsByAlias("y"))["assets"]] == ["s3://a"]
    assert len(task.ask(sdk.GetAssetEventByAssetAlias(alias_name="x"))["asset_events"]) == 1


@pytest.mark.parametrize(("catchup", "expected"), [(False, [[2]]), (True, [[1], [2]])])
def test_events_during_a_pause_are_owed_only_with_catch_up(world, catchup, expected):
    world.add(timetable=on(A), catchup=catchup, state=SchedulingState.PAUSED)
    post(world, A, 1)
    world.set_state(SchedulingState.ACTIVE)
    post(world, A, 2)
    assert numbers(world.working()) == expected


def test_events_wait_while_the_consumers_file_is_broken(world):
    world.add(timetable=on(A))
    world.command(RetireDag("sales"))
    post(world, A, 1)
    world.add(timetable=on(A))
    assert numbers(world.working()) == [[1]]


def test_a_running_task_updates_its_asset_while_every_file_that_names_it_is_broken(world):
    world.add(timetable=on(A))
    start_producer(world, A)
    world.command(RetireDag("producer"))
    world.command(RetireDag("sales"))
    world.finish_all("producer", task_outlets=[OUTLET])
    world.add(timetable=on(A))
    assert len(world.working()) == 1


def test_a_deleted_consumer_is_owed_nothing(world):
    world.add(timetable=on(A))
    world.command(DeleteDag("sales"))
    post(world, A, 1)
    assert world.records(QueuedEvent) == []


def test_a_cleared_run_is_told_of_the_same_events(world):
    world.add(timetable=on(A))
    post(world, A, 1)
    world.finish_all()
    world.command(ClearRun(world.runs()[0].key))
    assert numbers(world.working()) == [[1]]


def test_withdrawn_events_no_longer_count(world):
    world.add(timetable=on(AssetAll((A, B)), batch=True))
    post(world, A, 1)
    assert world.command(DropQueuedEvents(dag_id="sales")) == 1
    post(world, B, 2)
    assert world.runs() == []


def test_asset_or_time_runs_for_either(world):
    world.add(timetable=AssetTriggeredTimetable(A, DAILY))
    post(world, A, 1)
    world.go_to(january(11))
    assert [run.run_type for run in world.runs()] == ["asset_triggered", "scheduled"]


def test_asset_and_time_waits_for_both(world):
    world.add(timetable=AssetGatedTimetable(A, DAILY))
    post(world, A, 1)
    assert world.runs() == []
    world.go_to(january(11))
    world.go_to(january(12, 3))
    assert world.dates() == [january(11)]
    post(world, A, 2)
    assert world.dates() == [january(11), january(12)]
    assert numbers(world.working()) == [[1], [2]]


def test_a_name_goes_to_its_second_claimant_when_the_first_lets_go(world):
    moved = Asset("a", "s3://elsewhere")
    world.add(timetable=on(A))
    start_producer(world, moved)
    task = Task(world.agent, world.working("producer")[0])
    assert "s3://elsewhere" in world.warnings("producer")
    assert task.ask(sdk.ValidateInletsAndOutlets(task.ti.id))["inactive_assets"] == [
        {"type": "Asset", "name": "a", "uri": "s3://elsewhere"}
    ]
    world.restart_at(world.now)
    world.add(timetable=on(moved))
    assert world.warnings("producer") == ""
    assert task.ask(sdk.GetAssetByName(name="a"))["uri"] == "s3://elsewhere"


def test_inlet_events_are_filtered_and_know_their_runs(world):
    world.add(timetable=on(A))
    for number in "123":
        post(world, A, number)
        world.wait(hours=1)
    task = Task(world.agent, world.working()[0])

    def ask(**filters):
        return task.ask(sdk.GetAssetEventByAsset(**KEY, **filters))["asset_events"]

    assert [it["id"] for it in ask(after=january(10, 13))] == [2, 3]
    assert [it["id"] for it in ask(ascending=False, limit=1)] == [3]
    [second] = ask(extra={"n": "2"})
    assert [run["run_id"] for run in second["created_dagruns"]] == [world.runs()[1].run_id]


def test_a_task_keeps_state_on_an_asset(world):
    start_producer(world, A)
    task = Task(world.agent, world.working("producer")[0])
    task.write(*(sdk.SetAssetStateStoreByName(key, [key], name="a") for key in "xy"))
    task.write(sdk.DeleteAssetStateStoreByUri("x", uri="s3://a"))
    assert task.ask(sdk.GetAssetStateStoreByName("x", name="a"))["error"] == "ASSET_STORE_NOT_FOUND"
    assert task.ask(sdk.GetAssetStateStoreByUri("y", uri="s3://a"))["value"] == ["y"]
    task.write(sdk.ClearAssetStateStoreByName(name="a"))
    assert world.records(AssetStateEntry) == []


WATCHED = Asset("a", "s3://a", watchers=(AssetWatcher("inbox", "queues.Trigger", {"q": "in"}),))


def watchers(world):
    return [it.execution_id for it in world.agent.starts() if isinstance(it.work, TriggerWork)]


def stopped(world):
    return [it.execution_id for it in world.agent.received if isinstance(it, Stop)]


def test_a_watchers_events_update_its_asset_across_a_restart(world):
    world.add(timetable=on(WATCHED))
    world.add("other", timetable=on(WATCHED))
    [watcher] = watchers(world)
    assert world.agent.starts()[0].work.assets == (WATCHED.key,)
    world.agent.write(watcher, Started(world.now, pid=1), TriggerFired("first"))
    world.restart_at(world.now)
    world.agent.write(
        watcher, sdk.SetAssetStateStoreByName("at", 2, name="a"), TriggerFired("second")
    )
    assert [events_of(start)[0]["extra"] for start in world.working()] == [
        {"from_trigger": True, "payload": "first"},
        {"from_trigger": True, "payload": "second"},
    ]
    assert (watchers(world), stopped(world)) == ([watcher], [])
    assert world.records(AssetStateEntry)[0].updated_by.kind == "watcher"


def test_a_watcher_runs_only_while_a_dag_listens(world):
    world.add(timetable=on(WATCHED), state=SchedulingState.PAUSED)
    assert watchers(world) == []
    world.set_state(SchedulingState.ACTIVE)
    world.set_state(SchedulingState.PAUSED)
    assert len(watchers(world)) == 1
    assert stopped(world) == watchers(world)


def test_a_watcher_that_fails_is_shown_and_started_again(world):
    world.add(timetable=on(WATCHED))
    world.agent.write(watchers(world)[0], Exited(world.now, failure="No such queue"))
    assert len(watchers(world)) == 1
    assert "'inbox'" in world.warnings() and "No such queue" in world.warnings()
    world.wait(seconds=2)
    world.agent.write(watchers(world)[1], TriggerFired("back"))
    assert world.warnings() == ""


def test_a_watcher_is_started_again_when_its_agent_is_lost(world):
    world.add(timetable=on(WATCHED))
    world.scheduler.lost(world.agent.id, "It died.")
    world.agent = type(world.agent)(world)
    world.agent.connect()
    world.wait(seconds=1)
    assert len(watchers(world)) == 1
