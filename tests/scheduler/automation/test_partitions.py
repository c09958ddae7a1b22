from dexaflow.model.assets import Asset, AssetAll
from dexaflow.model.commands import TriggerRun
from dexaflow.model.lineage import PartitionRun, PostAssetEvent, QueuedEvent
from dexaflow.model.questions import MappedPartition, TargetPartition
from dexaflow.model.spec import TaskSpec
from dexaflow.model.states import TriggeredBy
from dexaflow.model.timetable import (
    AssetTriggeredTimetable,
    CronPartitionTimetable,
    PartitionedAssetTimetable,
    PartitionMapperSpec,
    Requirement,
)
from tests.scheduler.automation.world import january

A, B = Asset("a", "a"), Asset("b", "b")
HALVES = Requirement(asset=A.key, keys=frozenset({"am", "pm"}), count=2, date=january(5))


def by_partition(condition, batch=True, mapper="rollup"):
    mappers = (PartitionMapperSpec(A, True, {"kind": mapper}),)
    return PartitionedAssetTimetable(condition, batch_events=batch, mappers=mappers)


def arrive(world, asset_id, key, target, *requirements):
    world.command(PostAssetEvent(asset_id, partition_key=key))
    world.reply(
        world.calls()[-1], [MappedPartition((TargetPartition(target, None, requirements),))]
    )


def test_a_partitioned_producer_passes_its_key_and_date_on(world):
    timetable = CronPartitionTimetable("0 0 * * *", run_offset=-1, key_format="%Y-%m-%d")
    world.add("producer", TaskSpec(task_id="write", outlets=(A,)), timetable=timetable)
    world.add(timetable=by_partition(A))
    world.add("whole", timetable=AssetTriggeredTimetable(A))
    world.go_to(january(11))
    world.finish_all("producer", task_outlets=[{"type": "Asset", "name": "a", "uri": "a"}])
    [source] = world.calls()[0].job.sources
    assert (source.key, source.date) == ("2025-01-10", january(10))
    assert world.runs("whole") == []


def test_a_key_that_is_given_by_hand_gets_its_date(world):
    world.add(timetable=CronPartitionTimetable("0 0 * * *", key_format="%Y-%m-%d"))
    command = TriggerRun(dag_id="sales", partition_key="2025-01-03", triggered_by=TriggeredBy.UI)
    assert world.command(command).partition_date == january(3)


def test_a_partition_runs_once_each_asset_has_it(world):
    needs = Requirement(asset=A.key), Requirement(asset=B.key)
    world.add(timetable=by_partition(AssetAll((A, B))))
    arrive(world, 1, "eu", "eu", *needs)
    arrive(world, 2, "us", "us", *needs)
    assert world.runs() == []
    arrive(world, 2, "eu", "eu", *needs)
    assert [run.partition_key for run in world.runs()] == ["eu"]


def test_a_partition_that_has_had_its_run_gets_no_other_after_a_restart(world):
    world.add(timetable=by_partition(A))
    arrive(world, 1, "am", "day", HALVES)
    arrive(world, 1, "pm", "day", HALVES)
    world.finish_all()
    world.restart_at(world.now)
    [run] = world.runs()
    with world.store.transaction() as tx:
        assert [partition.run_id for partition in tx.all(PartitionRun)] == [run.run_id]


def test_a_rollup_waits_for_its_window_across_a_restart(world):
    world.add(timetable=by_partition(A))
    arrive(world, 1, "am", "day", HALVES)
    arrive(world, 1, "am", "day", HALVES)
    world.restart_at(world.now)
    assert world.runs() == []
    arrive(world, 1, "pm", "day", HALVES)
    run = world.working()[0].work.startup.ti_context.dag_run
    assert (run.partition_key, run.partition_date) == ("day", january(5))
    assert [event["partition_key"] for event in run.consumed_asset_events] == ["am", "am", "pm"]


def test_a_new_mapper_drops_what_the_old_one_gathered(world):
    world.add(timetable=by_partition(A))
    arrive(world, 1, "am", "day", HALVES)
    world.add(timetable=by_partition(A, mapper="other"))
    assert world.records(PartitionRun) == []


def test_an_event_waits_while_the_mappers_cannot_be_asked(world):
    world.add(timetable=by_partition(A))
    world.command(PostAssetEvent(1, partition_key="am"))
    world.reply(world.calls()[0], error="The import timed out.")
    assert "timed out" in world.warnings()
    world.wait(seconds=2)
    world.reply(world.calls()[0], [MappedPartition(error="Could not map 'am'")])
    assert world.warnings() == "Could not map 'am'"
    assert world.records(QueuedEvent) == []
