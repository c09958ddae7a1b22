"""What a task is sent with its start, on both databases."""

from dexaflow.model.commands import ClearRun
from dexaflow.model.run import RunKey
from dexaflow.model.spec import Output, TaskSpec


def reader(*upstream, **fields):
    return TaskSpec(task_id="reader", upstream=upstream, template_fields=("op_args",), **fields)


def test_a_task_gets_the_small_return_values_of_its_upstream_tasks(rig):
    names = ("small", "large", "silent")
    rig.register(*(TaskSpec(task_id=name) for name in names), reader(*names))
    rig.trigger()
    small, large, silent = map(rig.agent.task, names)
    small.succeed(small.xcom({"a": 1}), small.xcom(2, key="other"))
    large.succeed(large.xcom("x" * 20_000))
    silent.succeed()

    assert rig.agent.task("reader").arguments == {("small", None): {"a": 1}}


def test_a_mapped_task_gets_its_own_item_and_the_length(rig):
    rig.register(TaskSpec(task_id="list"), reader("list", expansion=Output("list")))
    rig.trigger()
    source = rig.agent.task("list")
    source.succeed(source.xcom(["a", "b"], mapped_length=2))

    assert rig.agent.task("reader", 1).arguments == {("list", 1): [2, "b"]}


def test_after_a_clear_the_value_of_the_earlier_try_is_not_sent(rig):
    rig.register(TaskSpec(task_id="first"), reader("first"))
    rig.trigger()
    first = rig.agent.task("first")
    first.succeed(first.xcom("old"))
    rig.agent.task("reader").succeed()
    rig.command(ClearRun(run=RunKey("sales", "run")))
    rig.agent.task("first").succeed()

    assert rig.agent.task("reader").arguments == {}
