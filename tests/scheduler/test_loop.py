"""What holds when commits fail, schedulers restart and agents repeat themselves."""

from uuid import uuid4

import pytest

from dexaflow.model.commands import DeleteRun, TriggerRun
from dexaflow.model.errors import ConflictError
from dexaflow.model.protocol import Hello, LogAck, LogChunk, Start
from dexaflow.model.run import RunKey
from dexaflow.model.sdk.reads import GetVariable
from dexaflow.model.sdk.writes import PutVariable, TriggerDagRun
from dexaflow.model.settings import Settings
from dexaflow.model.spec import TaskSpec
from dexaflow.model.states import RunState, TriggeredBy
from dexaflow.scheduler import Scheduler
from dexaflow.scheduler.leadership import NotLeaderError
from dexaflow.store import StoreError

CHAIN = (TaskSpec(task_id="a"), TaskSpec(task_id="b", upstream=("a",)))
FAULTS = ["fails", "holds but reports failure"]


def started(rig):
    return [start.work.startup.ti.task_id for start in rig.agent.starts()]


def test_a_hello_that_was_overtaken_does_not_start_a_task_again(rig):
    def connect(number):
        hello = Hello(agent_id=agent_id, number=number, slots=64, hostname="here", unixname="me")
        rig.scheduler.connected(hello, sent.extend, lambda: hung_up.append(number))
        rig.scheduler.step()

    agent_id, sent, hung_up = uuid4(), [], []
    connect(2)
    rig.register(TaskSpec(task_id="a"))
    rig.trigger()
    connect(1)

    assert (sum(isinstance(message, Start) for message in sent), hung_up) == (1, [1])


def test_the_output_of_many_tasks_is_stored_by_the_time_that_it_is_acknowledged(rig):
    chunks = [LogChunk(uuid4(), uuid4(), 0, b'{"event":"%d"}\n' % number) for number in range(100)]
    rig.agent.send(*chunks)

    assert sum(isinstance(message, LogAck) for message in rig.agent.received) == 100
    assert [list(rig.logs.lines(chunk.log_id)) for chunk in chunks] == [[it.data] for it in chunks]


def test_a_chain_runs_in_order_to_its_end(rig):
    rig.register(*CHAIN)
    rig.trigger()
    assert started(rig) == ["a"]

    rig.agent.task("a").succeed()
    rig.agent.task("b").succeed()

    assert rig.run().state is RunState.SUCCESS
    assert rig.scheduler.is_idle


def test_nothing_is_acknowledged_or_dispatched_when_the_commit_fails(rig):
    rig.register(*CHAIN)
    rig.unreliable.next_commit = "fails"

    with pytest.raises(StoreError):
        rig.trigger()
    rig.agent.connect()

    assert rig.run() is None
    assert started(rig) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_result_counts_once_whatever_became_of_its_commit(rig, fault):
    rig.register(*CHAIN)
    rig.trigger()
    rig.unreliable.next_commit = fault

    rig.agent.task("a").succeed()
    assert not rig.agent.is_connected
    assert started(rig) == ["a"]
    rig.agent.connect()
    rig.agent.task("b").succeed()

    assert started(rig) == ["a", "b"]
    assert [instance.try_number for instance in rig.instances()] == [1, 1]
    assert rig.run().state is RunState.SUCCESS


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("run_id", ["new", "run"])
def test_a_repeated_write_gets_its_first_answer(rig, fault, run_id):
    rig.register(*CHAIN)
    rig.trigger()
    rig.unreliable.next_commit = fault

    rig.agent.task("a").write(TriggerDagRun(dag_id="sales", run_id=run_id))
    rig.agent.connect()

    assert not rig.agent.unacknowledged
    errors = [refusal.error for refusal in rig.agent.refusals.values()]
    assert errors == (["DAGRUN_ALREADY_EXISTS"] if run_id == "run" else [])


def test_a_running_task_outlives_a_restart_of_the_scheduler(rig):
    rig.register(*CHAIN)
    rig.trigger()

    rig.restart()
    rig.agent.connect()
    rig.agent.task("a").succeed()

    assert started(rig) == ["a", "b"]


def test_the_loss_of_an_agent_is_not_forgotten_with_a_failed_commit(rig):
    rig.register(*CHAIN)
    rig.trigger()
    rig.unreliable.next_commit = "fails"

    rig.scheduler.lost(rig.agent.id, "It was killed.")
    rig.scheduler.step()
    rig.scheduler.step()

    assert rig.run().state is RunState.FAILED
    assert rig.scheduler.known_agents() == []
    assert b"It was killed." in b"".join(rig.logs.lines(rig.instances()[0].id))


def test_an_executor_can_tell_of_an_agent_that_dies_while_commits_fail(rig):
    rig.unreliable.next_commit = "fails"
    rig.scheduler.step()

    assert rig.scheduler.known_agents() == [rig.agent.id]


def test_a_former_leader_does_not_judge_a_command(rig):
    def guard(_):
        raise NotLeaderError

    former = Scheduler(rig.store, rig.logs, Settings(), guard=guard)

    outcome = former.submit(DeleteRun(RunKey("unknown to it", "run")))
    former.step()

    assert isinstance(outcome.exception(), NotLeaderError)


def test_a_refused_command_leaves_the_others_of_its_batch_alone(rig):
    rig.register(*CHAIN)
    trigger = TriggerRun(dag_id="sales", run_id="run", triggered_by=TriggeredBy.TEST)
    commands = [trigger, trigger, DeleteRun(RunKey("sales", "run")), trigger]

    first, second, _, last = (rig.scheduler.submit(command) for command in commands)
    rig.scheduler.step()

    assert isinstance(second.exception(), ConflictError)
    assert rig.run().id == last.result().id != first.result().id


def test_a_request_that_breaks_our_code_is_refused_and_the_rest_goes_on(rig, monkeypatch):
    rig.register(*CHAIN)
    rig.trigger()
    task = rig.agent.task("a")
    monkeypatch.setattr("dexaflow.scheduler.requests.runs.TriggerRun", None)

    task.write(PutVariable("k", "v", None), TriggerDagRun(dag_id="sales", run_id="new"))
    while not rig.agent.is_connected:
        rig.agent.connect()

    (refusal,) = rig.agent.refusals.values()
    assert "TypeError" in refusal.detail["message"]
    assert task.ask(GetVariable("k"))["value"] == "v"


def test_a_logs_file_is_made_before_the_commit_that_its_first_lines_come_with(rig):
    rig.register(*CHAIN)
    rig.trigger()
    task = rig.agent.task("a")

    assert rig.logs.extents(task.ti.id) == [(task.id.hex, 0, 0)]
    assert list(rig.logs.lines(task.ti.id)) == []


def test_a_repeated_piece_of_a_log_is_kept_once(rig):
    rig.register(*CHAIN)
    rig.trigger()
    task = rig.agent.task("a")
    first, second = (
        LogChunk(task.ti.id, task.id, at, line) for at, line in [(0, b"1\n"), (2, b"2\n")]
    )

    rig.agent.send(first, second, first, second)

    assert list(rig.logs.lines(task.ti.id)) == [b"1\n", b"2\n"]
