"""Input past a limit is refused by name, on either database, and disturbs nothing else."""

from math import inf

import pytest
from msgspec import msgpack

from dexaflow.engine.runs.params import LARGEST_CONF
from dexaflow.engine.tasks import creation
from dexaflow.model.commands import TriggerRun
from dexaflow.model.errors import UserError
from dexaflow.model.protocol import Exited
from dexaflow.model.run import Trigger
from dexaflow.model.sdk.writes import DeferTask, PutVariable, SetTaskStateStore
from dexaflow.model.spec import TaskSpec
from dexaflow.model.states import TaskState, TriggeredBy
from tests.scheduler.automation.world import ON_SQLITE
from tests.scheduler.rig import Rig
from tests.support.engine_harness import over


def test_a_key_can_have_512_characters(rig):
    rig.register(TaskSpec(task_id="a"))
    rig.trigger()
    task = rig.agent.task("a")

    def writes(key):
        entry = SetTaskStateStore(task.ti.id, key, 1, None)
        return [task.write(it) for it in (task.xcom(1, key), PutVariable(key, "v", None), entry)]

    assert writes("語" * 512) == [None] * 3
    for refusal in writes("k" * 513):
        assert "513 characters, and the limit is 512" in refusal.detail["message"]


@ON_SQLITE
@pytest.mark.parametrize(
    ("value", "words"),
    [("x" * LARGEST_CONF, "the limit is 16,777,216"), (2**64, "64 bits"), ("\ud800", "surrogate")],
    ids=["large", "integer", "surrogate"],
)
def test_a_conf_that_no_task_could_be_sent_is_refused(rig, value, words):
    rig.register(TaskSpec(task_id="a"))

    with pytest.raises(UserError, match=words):
        rig.command(TriggerRun(dag_id="sales", conf={"k": value}, triggered_by=TriggeredBy.TEST))
    assert rig.agent.is_connected


@ON_SQLITE
def test_maps_that_together_are_too_wide_for_a_run_fail_the_last(store, tmp_path, monkeypatch):
    monkeypatch.setattr(creation, "MOST_UNFINISHED", 10)
    rig = Rig(store, tmp_path, max_map_length=4)
    rig.register(*(TaskSpec(task_id=name, expansion=over(4)) for name in "abc"))
    rig.trigger()

    *fitting, last = rig.instances()
    assert len(fitting) == 8
    assert last.state is TaskState.FAILED
    assert "the limit for a run is 10 unfinished" in last.state_reason


@ON_SQLITE
def test_a_state_store_refuses_a_number_that_it_would_lose(rig):
    rig.register(TaskSpec(task_id="a"))
    rig.trigger()
    task = rig.agent.task("a")

    assert "finite" in task.write(SetTaskStateStore(task.ti.id, "k", inf, None)).detail["message"]


@ON_SQLITE
def test_a_trigger_with_no_time_limit_keeps_it_over_a_restart(rig):
    rig.register(TaskSpec(task_id="a"))
    rig.trigger()
    deferral = DeferTask("Trigger", "resume", trigger_kwargs={"timeout": inf})
    rig.agent.task("a").write(Exited(rig.now, deferral))

    with rig.store.transaction() as tx:
        assert msgpack.decode(tx.all(Trigger)[0].kwargs) == {"timeout": inf}
