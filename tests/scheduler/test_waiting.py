"""What a task keeps, and loses, between one process and the next."""

from datetime import UTC

import pytest
from airflow.sdk.serde import deserialize

from dexaflow.model.commands import AnswerInput
from dexaflow.model.data import TaskStateEntry
from dexaflow.model.protocol import Exited
from dexaflow.model.run import Person, RunKey, TaskKey
from dexaflow.model.sdk import reads, writes
from dexaflow.model.spec import TaskSpec
from tests.scheduler.rig import Rig
from tests.support.records import NOW


def started(rig):
    rig.register(TaskSpec(task_id="a"))
    rig.trigger()
    return rig.agent.task("a")


def context_of_the_latest(rig):
    return rig.agent.starts()[-1].work.startup.ti_context


def test_an_answer_given_after_a_restart_reaches_the_task_as_the_sdk_reads_it(rig):
    task = started(rig)
    request = writes.CreateHITLDetailPayload(task.ti.id, ["yes", "no"], "Ship?")
    task.write(request, Exited(NOW, writes.AwaitInputTask("answered")))
    rig.restart()
    rig.agent.connect()

    person = Person("1", "admin")
    rig.command(
        AnswerInput(
            run=RunKey("sales", "run"), task=TaskKey("a"), person=person, chosen_options=["no"]
        )
    )

    event = deserialize(context_of_the_latest(rig).next_kwargs)["event"]
    assert (event["chosen_options"], event["responded_at"].astimezone(UTC)) == (["no"], NOW)


def test_a_task_can_fill_in_its_own_answer_once(rig):
    task = started(rig)
    own = task.ti.id
    task.write(writes.CreateHITLDetailPayload(own, ["yes", "no"], "Ship?"))
    assert not task.ask(reads.GetHITLDetailResponse(own))["response_received"]

    assert task.write(writes.UpdateHITLDetail(own, ["yes"])) is None
    assert task.write(writes.UpdateHITLDetail(own, ["no"])) is not None
    assert task.ask(reads.GetHITLDetailResponse(own))["chosen_options"] == ["yes"]


def test_the_next_poke_is_told_to_clear_the_last_ones_xcoms(rig):
    task = started(rig)
    task.write(task.xcom(1, key="seen"), Exited(NOW, writes.RescheduleTask(NOW, NOW)))
    assert context_of_the_latest(rig).xcom_keys_to_clear == ["seen"]


@pytest.mark.parametrize(("clears", "left"), [(False, 1), (True, 0)])
def test_success_clears_task_state_only_if_that_is_set(store, tmp_path, clears, left):
    task = started(Rig(store, tmp_path, clear_on_success=clears))
    task.succeed(writes.SetTaskStateStore(task.ti.id, "job", 7, None))
    with store.transaction() as tx:
        assert len(tx.all(TaskStateEntry)) == left
