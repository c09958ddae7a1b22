"""The answers that tasks get, each checked against the SDK's own model of it."""

from datetime import timedelta
from typing import get_args

import pytest
from airflow.sdk.execution_time.comms import ToTask
from pydantic import TypeAdapter

from dexaflow.model.commands import ClearRun
from dexaflow.model.data import Connection
from dexaflow.model.run import RunKey
from dexaflow.model.sdk import reads, writes
from dexaflow.model.spec import GroupSpec, Literals, LoopSpec, TaskSpec
from dexaflow.scheduler import requests
from tests.support.records import NOW

SDK = TypeAdapter(ToTask)
WORK = {"dag_id": "sales", "run_id": "run", "task_id": "work", "key": "return_value"}


def ask(task, request):
    return SDK.validate_python(task.ask(request))


@pytest.fixture
def collect(rig):
    """The task after a map of five, whose instance 2 returned nothing."""
    rig.register(
        TaskSpec(task_id="work", group_id="stage", expansion=Literals(5)),
        TaskSpec(task_id="collect", upstream=("work",)),
        groups=(GroupSpec(group_id="stage"),),
    )
    rig.trigger()
    for index in (4, 0, 2, 3, 1):
        task = rig.agent.task("work", index)
        task.succeed(*([] if index == 2 else [task.xcom(index * 10)]))
    return rig.agent.task("collect")


def test_every_request_has_a_handler():
    for kinds, handle in (
        (reads.ReadRequest, requests.answer),
        (writes.WriteRequest, requests.perform),
    ):
        refusal = handle.dispatch(object)
        assert [kind for kind in get_args(kinds) if handle.dispatch(kind) is refusal] == []


def test_a_mapped_tasks_results_read_as_a_list_would(collect):
    values = [0, 10, 30, 40]

    assert ask(collect, reads.GetXComCount(**WORK)).len == 4
    for offset in range(-4, 4):
        assert ask(collect, reads.GetXComSequenceItem(offset, **WORK)).root == values[offset]
    for offset in (4, -5):
        assert (
            ask(collect, reads.GetXComSequenceItem(offset, **WORK)).error.name == "XCOM_NOT_FOUND"
        )
    for bounds in [(None, None, None), (1, -1, None), (None, None, -2), (9, None, 1)]:
        found = ask(collect, reads.GetXComSequenceSlice(*bounds, **WORK))
        assert found.root == values[slice(*bounds)]
    assert ask(collect, reads.GetXCom(map_index=3, **WORK)).value == 30
    assert ask(collect, reads.GetXCom(map_index=2, **WORK)).value is None


def test_clearing_hides_the_xcoms_of_earlier_tries(rig, collect):
    assert ask(collect, reads.GetXComCount(**WORK)).len == 4

    rig.command(ClearRun(RunKey("sales", "run")))

    assert ask(collect, reads.GetXComCount(**WORK)).len == 0


def test_a_task_writes_only_its_own_xcoms(collect):
    assert collect.write(collect.xcom("mine", key="k")) is None
    assert "only its own" in collect.write(collect.xcom(1, task_id="work")).detail["message"]

    own = {**WORK, "task_id": "collect", "key": "k"}
    assert ask(collect, reads.GetXCom(**own)).value == "mine"
    collect.write(writes.DeleteXCom(**own))
    assert ask(collect, reads.GetXCom(**own)).value is None


def test_a_map_past_the_limit_is_refused_at_the_push(collect):
    refusal = collect.write(collect.xcom(list(range(11)), mapped_length=11))

    assert "the limit is 10" in refusal.detail["message"]


def test_the_states_of_other_tasks_can_be_counted_and_listed(collect):
    def count(**filters):
        return ask(collect, reads.GetTICount(dag_id="sales", **filters)).count

    assert count() == 6
    assert count(task_group_id="stage", states=["success"]) == 5
    assert count(task_ids=["work"], map_index=1, run_ids=["run"]) == 1
    assert count(run_ids=["other"]) == 0
    assert ask(collect, reads.GetTaskStates(dag_id="sales", map_index=1)).task_states == {
        "run": {"work_1": "success"}
    }
    assert len(ask(collect, reads.GetTaskBreadcrumbs("sales", "run")).breadcrumbs) == 5
    unknown = ask(collect, reads.GetTICount(dag_id="sales", task_group_id="nope"))
    assert unknown.detail["status_code"] == 404


def test_a_task_can_look_back_at_earlier_runs(rig):
    rig.register(TaskSpec(task_id="work"))
    for run_id, days_ago in [("older", 2), ("old", 1)]:
        rig.trigger(run_id, days_ago=days_ago)
        earlier = rig.agent.task("work")
        earlier.succeed(earlier.xcom(run_id))
    rig.trigger(days_ago=0)
    task = rig.agent.task("work")

    assert ask(task, reads.GetXCom(**WORK)).value is None
    assert ask(task, reads.GetXCom(include_prior_dates=True, **WORK)).value == "old"
    assert ask(task, reads.GetPreviousDagRun("sales", NOW)).dag_run.run_id == "old"
    assert ask(task, reads.GetPreviousDagRun("sales", NOW, "failed")).dag_run is None
    assert ask(task, reads.GetPreviousTI("sales", "work", NOW)).task_instance.run_id == "old"
    previous = ask(task, reads.GetPrevSuccessfulDagRun(task.ti.id))
    assert previous.data_interval_end == NOW - timedelta(days=1)
    assert ask(task, reads.GetDRCount("sales", states=["success"])).count == 2
    assert ask(task, reads.GetDagRunState("sales", "old")).state == "success"
    assert ask(task, reads.GetDag("sales")).relative_fileloc == "f.py"
    task.write(writes.UpdateDagRunNote(task.ti.id, "looked back"))
    assert ask(task, reads.GetDagRun("sales", "run")).note == "looked back"


def test_a_loop_sees_one_iteration_and_the_rest_of_the_dag_sees_all(rig):
    loop = LoopSpec(max_iterations=5, terminal_task_id="work", gate_task_id="gate", has_until=True)
    rig.register(
        TaskSpec(task_id="work", group_id="loop"),
        TaskSpec(task_id="gate", group_id="loop", upstream=("work",)),
        TaskSpec(task_id="after", upstream=("gate",)),
        groups=(GroupSpec(group_id="loop", loop=loop),),
    )
    rig.trigger()
    seen = []
    for value, stop in [("first", False), ("second", True)]:
        work = rig.agent.task("work")
        work.succeed(work.xcom(value))
        gate = rig.agent.task("gate")
        seen += [
            ask(gate, reads.GetXCom(previous_iteration=back, **WORK)).value
            for back in (True, False)
        ]
        gate.succeed(loop_decision=writes.LoopDecision(stop))

    assert seen == [None, "first", "first", "second"]
    after = rig.agent.task("after")
    assert ask(after, reads.GetXComSequenceSlice(None, None, None, **WORK)).root == [
        "first",
        "second",
    ]
    assert "is in a loop" in ask(after, reads.GetXCom(**WORK)).detail["message"]


def test_variables_and_connections(rig, collect):
    with rig.store.transaction() as tx:
        tx.save(Connection(conn_id="db", conn_type="postgres", schema="shop", password="secret"))
    collect.write(*(writes.PutVariable(key, key.upper(), None) for key in ("ab", "Ac", "a%", "b")))
    collect.write(writes.DeleteVariable("b"))

    connection = ask(collect, reads.GetConnection("db"))
    assert (connection.schema_, connection.password) == ("shop", "secret")
    assert ask(collect, reads.GetConnection("no")).error.name == "CONNECTION_NOT_FOUND"
    assert ask(collect, reads.GetVariable("ab")).value == "AB"
    assert ask(collect, reads.GetVariable("b")).error.name == "VARIABLE_NOT_FOUND"
    assert ask(collect, reads.GetVariableKeys(prefix="a")).keys == ["a%", "ab"]


def test_task_state_lasts_until_it_expires_or_is_cleared(rig, collect):
    own = collect.ti.id
    collect.write(writes.SetTaskStateStore(own, "job", {"id": 7}, None))
    collect.write(writes.SetTaskStateStore(own, "brief", 1, NOW + timedelta(seconds=1)))
    rig.now += timedelta(seconds=1)

    assert ask(collect, reads.GetTaskStateStore(own, "job")).value == {"id": 7}
    assert ask(collect, reads.GetTaskStateStore(own, "brief")).error.name == "TASK_STORE_NOT_FOUND"
    collect.write(writes.ClearTaskStateStore(own))
    assert ask(collect, reads.GetTaskStateStore(own, "job")).error.name == "TASK_STORE_NOT_FOUND"
