"""Listeners on assets, and the deadlines that only users' code can work out."""

from datetime import timedelta

from dexaflow.model.assets import Asset
from dexaflow.model.commands import TriggerRun
from dexaflow.model.lineage import AssetRecord, PostAssetEvent
from dexaflow.model.listeners import AssetCreated
from dexaflow.model.run import Deadline
from dexaflow.model.spec import DeadlineAlert, TaskSpec
from dexaflow.model.states import TriggeredBy

SALES = Asset("sales", "s3://sales")
WRITES = TaskSpec(task_id="work", outlets=(SALES,))
HOUR = timedelta(hours=1)


def post(world, *numbers):
    [asset] = world.records(AssetRecord)
    for number in numbers:
        world.command(PostAssetEvent(asset.id, {"n": number}))


def test_without_a_listener_no_process_is_started_for_an_event(world):
    world.add("sales", WRITES)
    post(world, 1)
    assert world.calls() == []


def test_listeners_hear_in_order_and_one_call_at_a_time(world):
    world.add("sales", WRITES, has_asset_listeners=True)
    world.add("other", has_asset_listeners=True)
    post(world, 1, 2)
    [first] = world.calls()
    assert first.job.news == (AssetCreated(SALES),)
    world.reply(first)
    [second] = world.calls()
    assert [news.extra["n"] for news in second.job.news] == [1, 2]


def test_a_failing_listener_is_a_warning_until_it_works(world):
    world.add("sales", WRITES, has_asset_listeners=True)
    world.reply(world.calls()[0], error="KeyError: 'team'")
    assert "KeyError: 'team'" in str(world.warnings())
    post(world, 1)
    world.reply(world.calls()[0])
    assert not world.warnings()


def asked_deadline(world):
    world.add(deadlines=(DeadlineAlert(reference="CloseOfBusiness", interval=HOUR),))
    world.command(TriggerRun(dag_id="sales", triggered_by=TriggeredBy.REST_API))
    [call] = world.calls()
    return call


def test_a_deadline_that_has_no_answer_yet_is_asked_again_after_a_restart(world):
    lost = asked_deadline(world)
    world.restart_at(world.now)
    [again] = [call for call in world.calls() if call.id != lost.id]
    world.reply(again, world.now + HOUR)
    assert [each.due_at for each in world.records(Deadline)] == [world.now + HOUR]
    world.restart_at(world.now)
    assert [call for call in world.calls() if call.id != lost.id] == []


def test_a_run_that_succeeds_before_the_answer_comes_is_not_late(world):
    call = asked_deadline(world)
    world.finish_all()
    world.reply(call, world.now + HOUR)
    assert world.records(Deadline) == []


def test_a_deadline_that_cannot_be_worked_out_is_a_warning_and_the_run_goes_on(world):
    world.reply(asked_deadline(world), error="no such calendar")
    world.finish_all()
    assert "no such calendar" in str(world.warnings())
    assert [run.state for run in world.runs()] == ["success"]
