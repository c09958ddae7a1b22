"""A little history with some of everything, made by the real engine.

`sales` has run `full` to its end. `broken` has three failed runs, a day apart, and is paused.
`asking` waits for a person and for a trigger, and has missed its deadline.
"""

from datetime import timedelta

from dexaflow.model.commands import RegisterDag, SetSchedulingState, TriggerRun
from dexaflow.model.dag import ImportFailure, Origin
from dexaflow.model.protocol import Exited, Started, TaskWork
from dexaflow.model.sdk.writes import (
    AwaitInputTask,
    CreateHITLDetailPayload,
    DeferTask,
    EndTask,
    LoopDecision,
    RetryTask,
    SetRenderedFields,
)
from dexaflow.model.spec import (
    DagSpec,
    DeadlineAlert,
    DeadlineReference,
    GroupSpec,
    LoopSpec,
    Output,
    ParamSpec,
    Product,
)
from dexaflow.model.states import SchedulingState, TaskState, TriggeredBy
from tests.support.engine_harness import task
from tests.support.records import NOW

RUN = "/dags/sales/dagRuns/full"
TASKS = f"{RUN}/taskInstances"

SALES = DagSpec(
    dag_id="sales",
    display_name="Sales <b>",
    tags=("money", "daily"),
    owners=("ana",),
    params={"size": ParamSpec(2, schema={"type": "integer"})},
    tasks=(
        task("list", extra_links={"Docs": "_link_docs", "Unset": "_link_unset"}),
        task("each", "list", expansion=Product((Output("list"),))),
        task("check.flaky", "each", group_id="check", retries=1, retry_delay=timedelta()),
        task("again.body", "check.flaky", group_id="again"),
        task("again.gate", "again.body", group_id="again"),
    ),
    groups=(
        GroupSpec(group_id="check", label="check", upstream=("each",), downstream=("again",)),
        GroupSpec(
            group_id="again",
            label="again",
            upstream=("check",),
            loop=LoopSpec(
                max_iterations=5,
                terminal_task_id="again.body",
                gate_task_id="again.gate",
                has_until=True,
            ),
        ),
    ),
)
BROKEN = DagSpec(dag_id="broken", tags=("daily",), tasks=(task("divide"), task("after", "divide")))
ASKING = DagSpec(
    dag_id="asking",
    tasks=(task("ask"), task("wait"), task("then", "ask", "wait")),
    deadlines=(
        DeadlineAlert(reference=DeadlineReference.QUEUED_AT, interval=timedelta(), name="late"),
    ),
)


def register(rig, spec, digest="1"):
    origin = Origin(project="project", file=f"team/{spec.dag_id}.py")
    rig.command(RegisterDag(spec=spec, digest=digest, origin=origin, source=f"# {digest}"))


def end(rig, task_id, result, seconds=0):
    execution = rig.agent.task(task_id)
    execution.write(Started(rig.now, pid=1))
    rig.now += timedelta(seconds=seconds)
    execution.write(Exited(rig.now, result=result(rig.now)))


def fail(now):
    return EndTask(TaskState.FAILED, now)


def tell_story(rig):
    for spec in (SALES, BROKEN, ASKING):
        register(rig, spec)
    _run_sales(rig)
    for days_ago in (3, 2, 1):
        rig.trigger(f"day_{days_ago}", "broken", days_ago)
        end(rig, "divide", fail, seconds=10 * days_ago)
    rig.command(SetSchedulingState("broken", SchedulingState.PAUSED))
    _start_asking(rig)
    with rig.store.transaction() as tx:
        tx.save(ImportFailure(id=7, project="project", file="team/broken.py", message="Oh", at=NOW))


def _run_sales(rig):
    conf = {"size": 3, "note": "100% it's"}
    rig.command(TriggerRun(dag_id="sales", run_id="full", conf=conf, triggered_by=TriggeredBy.TEST))
    first = rig.agent.task("list")
    first.succeed(
        SetRenderedFields(rendered_fields={"command": "ls"}),
        first.xcom([1, 2, 3], mapped_length=3, dag_result=True),
        first.xcom("https://example.org/docs", "_link_docs"),
        first.xcom(
            {"__classname__": "decimal.Decimal", "__version__": 1, "__data__": "1.5"}, "a/b"
        ),
    )
    for index in range(3):
        each = rig.agent.task("each", index)
        each.succeed(each.xcom(index * 10))
    end(rig, "check.flaky", RetryTask)
    rig.agent.task("check.flaky").succeed()
    for iteration in (1, 2):
        body = rig.agent.task("again.body")
        body.succeed(body.xcom(iteration))
        decision = LoopDecision(stop=iteration == 2, reason=f"at {iteration}")
        rig.agent.task("again.gate").succeed(loop_decision=decision)


def _start_asking(rig):
    rig.trigger("open", "asking")
    starts = {
        start.work.startup.ti.task_id: start
        for start in rig.agent.starts()
        if isinstance(start.work, TaskWork)
    }
    request = CreateHITLDetailPayload(starts["ask"].work.startup.ti.id, ["Yes", "No"], "Ship it?")
    started, deferral = Started(rig.now, pid=1), DeferTask("triggers.Clock", "done", {"at": 1})
    awaiting = Exited(rig.now, result=AwaitInputTask("done"))
    rig.agent.write(starts["ask"].execution_id, started, request, awaiting)
    rig.agent.write(starts["wait"].execution_id, started, Exited(rig.now, result=deferral))
