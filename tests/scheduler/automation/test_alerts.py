from dexaflow.model.alerts import OwedAlert
from dexaflow.model.overrides import Alert, AlertType
from tests.scheduler.automation.world import ON_SQLITE

pytestmark = ON_SQLITE

ALERTS = (Alert(type=AlertType.SLACK, conn="oncall"),)


def fail_a_run(world):
    world.add(alerts=ALERTS)
    world.trigger()
    world.finish_all(fail=True)


def test_a_failed_run_is_reported_once(world):
    fail_a_run(world)
    [call] = world.calls()
    assert (call.job.run_id, call.job.failed_tasks) == ("run", ("work",))
    world.reply(call)
    world.restart_at(world.now)
    assert world.calls() == []


def test_a_run_that_succeeds_is_not_reported(world):
    world.add(alerts=ALERTS)
    world.trigger()
    world.finish_all()
    assert world.calls() == []


def test_nothing_is_sent_for_a_failure_that_was_not_committed(world):
    world.add(alerts=ALERTS)
    world.trigger()
    world.unreliable.next_commit = "fails"
    world.finish_all(fail=True)
    assert world.calls() == []
    world.agent.connect()
    assert len(world.calls()) == 1


def test_an_alert_that_does_not_arrive_is_tried_again_even_after_a_restart(world):
    fail_a_run(world)
    world.reply(world.calls()[0], error="Its URL answered 503.")
    assert "'oncall'" in world.warnings()
    world.restart_at(world.now)
    assert world.calls() == []
    world.wait(seconds=2)
    world.reply(world.calls()[0])
    assert (world.records(OwedAlert), world.warnings()) == ([], "")


def test_it_is_given_up_in_the_end(world):
    fail_a_run(world)
    attempts = 0
    while calls := world.calls():
        world.reply(calls[0], error="Its URL answered 404.")
        world.wait(minutes=5)
        attempts += 1
    assert attempts == 12
    assert "was given up" in world.warnings()
