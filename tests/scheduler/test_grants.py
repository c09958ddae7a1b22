import pytest
from msgspec import structs

from dexaflow.model.data import Connection, Variable
from dexaflow.model.overrides import Overrides
from dexaflow.model.sdk.reads import GetConnection, GetVariable, GetVariableKeys
from dexaflow.model.sdk.writes import DeleteVariable, PutVariable
from dexaflow.model.spec import TaskSpec
from dexaflow.scheduler import Scheduler
from tests.scheduler.rig import CODEBASE


@pytest.fixture
def task(rig):
    with rig.store.transaction() as tx:
        for name in ("listed", "unlisted"):
            tx.save(Variable(key=name, value="secret"), Connection(conn_id=name, conn_type="http"))
    lists = Overrides(connections=("listed",), variables=("listed",))
    rig.scheduler.serve(structs.replace(CODEBASE, overrides=lists))
    rig.register(TaskSpec(task_id="only"))
    rig.trigger()
    return rig.agent.task("only")


def gets(task, name):
    return [
        task.ask(GetVariable(name))["type"] == "VariableResult",
        task.ask(GetConnection(name))["type"] == "ConnectionResult",
    ]


def test_what_a_project_does_not_list_can_be_neither_read_nor_changed(rig, task):
    assert (gets(task, "listed"), gets(task, "unlisted")) == ([True, True], [False, False])
    assert task.ask(GetVariableKeys(prefix=None))["keys"] == ["listed"]
    assert task.write(PutVariable("unlisted", "changed", None))
    assert task.write(DeleteVariable("unlisted"))
    assert not task.write(PutVariable("listed", "changed", None))
    with rig.store.transaction() as tx:
        assert {it.key: it.value for it in tx.all(Variable)} == {
            "listed": "changed",
            "unlisted": "secret",
        }


def test_the_lists_hold_for_a_task_that_asks_before_its_project_is_served_again(rig, task):
    rig.scheduler = Scheduler(rig.store, rig.logs, rig._settings, clock=lambda: rig.now)
    rig.agent.connect()
    assert (gets(task, "listed"), gets(task, "unlisted")) == ([True, True], [False, False])


def test_an_execution_that_has_ended_gets_no_secret(task):
    task.succeed()
    assert gets(task, "listed") == [False, False]
    assert task.write(PutVariable("listed", "changed", None))
