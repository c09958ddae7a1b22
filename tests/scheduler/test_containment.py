"""No request, run or Dag can stall the scheduler, not even by breaking our own code."""

import asyncio
from datetime import timedelta
from random import Random

import pytest
from msgspec import structs

from dexaflow.engine.automation import backfills, run_maker
from dexaflow.engine.executions import dispatch
from dexaflow.engine.runs import lifecycle, loading
from dexaflow.engine.tasks import creation, progress
from dexaflow.model import cpu_limit
from dexaflow.model.backfill import Backfill, BackfillRequest, CreateBackfill
from dexaflow.model.commands import ClearRun, SetSchedulingState, TriggerRun
from dexaflow.model.dag import Dag, DagWarning
from dexaflow.model.data import Variable
from dexaflow.model.errors import UserError
from dexaflow.model.protocol import Exited, Start
from dexaflow.model.run import RunKey
from dexaflow.model.sdk.reads import GetTICount
from dexaflow.model.sdk.writes import PutVariable, RetryTask, SetTaskStateStore
from dexaflow.model.spec import ParamSpec, TaskSpec
from dexaflow.model.states import RunState, SchedulingState, TaskState, TriggeredBy
from dexaflow.model.timetable import CronTriggerTimetable, DataInterval, RunInfo
from dexaflow.scheduler import inbound
from tests.scheduler.automation.world import ON_SQLITE
from tests.scheduler.test_single_run import NoAgents
from tests.support.records import NOW

CHAIN = (TaskSpec(task_id="a"), TaskSpec(task_id="b", upstream=("a",)))
BEFORE_THE_CALENDAR = NOW.fromisoformat("0001-01-01T00:00:00+14:00")


def recover(rig):
    for _ in range(5):
        if rig.agent.is_connected:
            return
        rig.agent.connect()
    raise AssertionError("The scheduler is stalled.")


def assert_others_run(rig):
    rig.register(TaskSpec(task_id="other"), dag_id="other")
    rig.trigger(dag_id="other")
    rig.agent.task("other").succeed()
    assert rig.run(dag_id="other").state is RunState.SUCCESS


def log_of(rig, instance):
    return b"".join(rig.logs.lines(instance.id)).decode()


def break_when(monkeypatch, module, name, condition):
    real = getattr(module, name)

    def broken(*arguments):
        if condition(*arguments):
            raise KeyError("planted")
        return real(*arguments)

    monkeypatch.setattr(module, name, broken)


@pytest.fixture
def task(rig):
    rig.register(*CHAIN)
    rig.trigger()
    return rig.agent.task("a")


def test_each_record_that_cannot_be_written_is_refused_and_its_neighbours_are_kept(rig, task):
    bad = SetTaskStateStore(task.ti.id, "k", 1, expires_at=BEFORE_THE_CALENDAR)

    task.write(bad, task.xcom(1), bad, PutVariable("k", "v", None))
    recover(rig)

    assert list(rig.agent.refusals) == [1, 3]
    assert not rig.agent.unacknowledged
    assert "failed on the request SetTaskStateStore" in log_of(rig, task.ti)
    with rig.store.transaction() as tx:
        assert tx.get(Variable, "k").value == "v"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_key_too_wide_for_an_index_is_not_taken_for_an_outage(rig):
    letters = Random(0).choices(range(0x20000, 0x2A000), k=512)
    wide = "".join(map(chr, letters))
    rig.register(TaskSpec(task_id=wide[:250]))
    rig.trigger()
    task = rig.agent.task(wide[:250])

    task.write(SetTaskStateStore(task.ti.id, wide[::-1], 1, None))
    recover(rig)

    assert "index row size" in rig.agent.refusals[1].detail["message"]


def test_a_read_with_more_values_than_a_statement_takes_is_refused(rig, task):
    request = GetTICount(dag_id="sales", run_ids=[str(number) for number in range(70_000)])

    answer = task.ask(request)

    assert "the limit is 10,000" in answer["detail"]["message"]


@ON_SQLITE
def test_a_result_that_cannot_be_stored_fails_its_task(rig, task):
    task.write(Exited(NOW, RetryTask(end_date=BEFORE_THE_CALENDAR)))
    recover(rig)

    failed, _ = rig.instances()
    assert failed.state is TaskState.FAILED
    assert "failed on the request Exited" in failed.state_reason
    assert rig.scheduler.is_idle


@ON_SQLITE
def test_a_command_that_breaks_fails_alone(rig):
    rig.register(*CHAIN)
    good = TriggerRun(dag_id="sales", run_id="run", triggered_by=TriggeredBy.TEST)
    bad = structs.replace(good, run_id="bad", partition_date=BEFORE_THE_CALENDAR)

    first = rig.scheduler.submit(good)
    second = rig.scheduler.submit(bad)
    rig.scheduler.step()
    recover(rig)

    assert first.result(timeout=0).id == rig.run().id
    assert "out of range" in str(second.exception(timeout=0))
    assert rig.run("bad") is None


@ON_SQLITE
@pytest.mark.parametrize(
    ("module", "name"),
    [(progress, "settle"), (dispatch, "startup_details"), (lifecycle, "conclude")],
)
def test_a_run_on_which_the_engine_breaks_fails_with_the_reason(
    rig, task, monkeypatch, module, name
):
    with monkeypatch.context() as patch:
        break_when(patch, module, name, lambda _, run, *__: run.key.dag_id == "sales")
        task.succeed()
        recover(rig)
        assert_others_run(rig)

    assert rig.run().state is RunState.FAILED
    assert "KeyError: 'planted'" in log_of(rig, rig.instances()[1])
    assert rig.scheduler.is_idle

    rig.command(ClearRun(RunKey("sales", "run")))
    rig.agent.task("a").succeed()
    rig.agent.task("b").succeed()
    assert rig.run().state is RunState.SUCCESS


@ON_SQLITE
def test_a_run_that_cannot_be_loaded_is_failed_and_its_task_stopped(rig, task, monkeypatch):
    break_when(monkeypatch, loading, "load", lambda _, stored: stored.run.dag_id == "sales")

    rig.restart()
    rig.agent.connect()

    assert rig.run().state is RunState.FAILED
    assert "planted" in rig.agent.received[-1].reason
    assert_others_run(rig)


@ON_SQLITE
@pytest.mark.parametrize("where", ["deciding", "writing"])
def test_a_dag_whose_runs_cannot_be_made_is_paused_with_a_warning(rig, monkeypatch, where):
    hourly = CronTriggerTimetable(("0 * * * *",))
    rig.register(*CHAIN, timetable=hourly, start_date=NOW + timedelta(minutes=1))
    rig.command(SetSchedulingState("sales", SchedulingState.ACTIVE))
    real = creation.new_instance

    def unwritable(*arguments):
        return structs.replace(real(*arguments), iteration=-1)

    with monkeypatch.context() as patch:
        if where == "deciding":
            break_when(patch, run_maker, "create_run", lambda *_: True)
        else:
            patch.setattr(creation, "new_instance", unwritable)
        rig.now += timedelta(hours=2)
        rig.scheduler.step()
        recover(rig)

    with rig.store.transaction() as tx:
        assert tx.get(Dag, "sales").is_paused
        assert "The Dag was paused" in tx.all(DagWarning)[0].message
    rig.command(SetSchedulingState("sales", SchedulingState.ACTIVE))
    assert rig.agent.task("a")
    with rig.store.transaction() as tx:
        assert not tx.all(DagWarning)


@ON_SQLITE
def test_a_backfill_whose_runs_cannot_be_made_is_paused(rig, monkeypatch):
    rig.register(*CHAIN, timetable=CronTriggerTimetable(("0 * * * *",)))
    dates = [NOW - timedelta(days=days) for days in (2, 1)]
    request = BackfillRequest(dag_id="sales", from_date=dates[0], to_date=NOW, max_active_runs=1)
    runs = tuple(RunInfo(date, DataInterval(date, date)) for date in dates)
    rig.command(CreateBackfill(structs.replace(request, drain=True), runs))
    break_when(monkeypatch, backfills, "create_run", lambda *_: True)

    rig.agent.task("a").succeed()
    rig.agent.task("b").succeed()
    recover(rig)

    with rig.store.transaction() as tx:
        assert tx.get(Backfill, 1).is_paused
    assert_others_run(rig)


@ON_SQLITE
def test_work_that_cannot_be_sent_fails_and_the_rest_of_its_frame_arrives(rig):
    def send(messages):
        if any(isinstance(it, Start) and it.work.startup.ti.task_id == "a" for it in messages):
            raise OverflowError("too big")
        rig.agent.received += messages

    rig.scheduler._agents.links[rig.agent.id].send = send
    rig.register(TaskSpec(task_id="a"), TaskSpec(task_id="b"))
    rig.trigger()
    rig.agent.task("b").succeed()

    assert [it.state for it in rig.instances()] == [TaskState.FAILED, TaskState.SUCCESS]
    assert "too big" in rig.instances()[0].state_reason


@ON_SQLITE
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": "^(a+)+$"}, "a" * 60 + "!"),
        ({"patternProperties": {"^(a|aa)+$": {}}}, {"a" * 90 + "!": 1}),
        ({"uniqueItems": True}, [{"number": number} for number in range(50_000)]),
    ],
    ids=["a pattern", "a pattern of keys", "unique objects"],
)
def test_a_param_that_takes_for_ever_to_check_is_refused(rig, monkeypatch, schema, value):
    monkeypatch.setattr(cpu_limit, "SECONDS", 0.1)
    rig.register(*CHAIN, params={"code": ParamSpec(schema=schema)})
    trigger = TriggerRun(dag_id="sales", conf={"code": value}, triggered_by=TriggeredBy.TEST)

    with pytest.raises(UserError, match="Checking param 'code' took more than the limit"):
        rig.command(trigger)

    assert_others_run(rig)


@ON_SQLITE
@pytest.mark.parametrize("name", ["join", "lose"])
def test_an_error_that_cannot_be_set_aside_stops_the_scheduler_with_the_reason(
    rig, task, monkeypatch, name
):
    async def keep_failing():
        async with rig.scheduler.running(NoAgents()):
            if name == "lose":
                rig.scheduler.lost(rig.agent.id, "It was killed.")
            for _ in range(50):
                # Batches that commit in between must not hide it.
                rig.scheduler.step()
                rig.agent.connect()
                await asyncio.sleep(0)

    with monkeypatch.context() as patch:
        break_when(patch, inbound, name, lambda *_: True)
        with pytest.raises(UserError, match=r"Dexaflow has stopped.*KeyError: 'planted'"):
            asyncio.run(keep_failing())

    rig.restart()
    rig.agent.connect()
    task.succeed()
    assert rig.agent.task("b")


@ON_SQLITE
def test_errors_that_are_set_aside_never_stop_it(rig, task):
    bad = SetTaskStateStore(task.ti.id, "k", 1, expires_at=BEFORE_THE_CALENDAR)
    trigger = TriggerRun(
        dag_id="sales", triggered_by=TriggeredBy.TEST, partition_date=BEFORE_THE_CALENDAR
    )

    async def keep_failing():
        async with rig.scheduler.running(NoAgents()):
            for _ in range(12):
                task.write(bad)
                recover(rig)
                with pytest.raises(Exception, match="out of range"):
                    rig.command(trigger)
                recover(rig)
                await asyncio.sleep(0)

    asyncio.run(keep_failing())

    assert len(rig.agent.refusals) == 12
