"""Random Dags, outcomes, orders, faults and commands. The invariants hold after every step."""

import os
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from random import Random

import pytest
from msgspec import structs

from dexaflow.engine.memory.limits import EXECUTING_STATES
from dexaflow.model import commands
from dexaflow.model.errors import UserError
from dexaflow.model.events import AgentLost, Reported
from dexaflow.model.protocol import CallbackWork, TaskWork, TriggerFired, TriggerWork
from dexaflow.model.run import Branch, Pool, Run, TaskSelector
from dexaflow.model.sdk.writes import (
    AwaitInputTask,
    DeferTask,
    EndTask,
    RescheduleTask,
    SkipDownstreamTasks,
    SucceedTask,
)
from dexaflow.model.states import RunState, SchedulingState, TaskState
from dexaflow.model.waits import Cause
from tests.engine.random_dags import random_dag
from tests.support.engine_harness import day

SEEDS = range(int(os.environ.get("DEXAFLOW_TEST_SEEDS", "150")))
MINUTE = timedelta(minutes=1)
NARROW = 2


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_happens_the_invariants_hold_and_every_run_ends(harness_with, seed):
    random = Random(seed)
    harness = harness_with(parallelism=random.choice([2, 32]), slots=random.choice([1, 3, 50]))
    harness.reports_starts = random.random() < 0.7
    harness.send(
        commands.SetPool(Pool(name="narrow", slots=NARROW, include_deferred=seed % 2 == 0))
    )
    harness.start(random_dag(random), logical_date=day(10))
    for _ in range(60):
        act = random.choices([play_agent, play_user, play_fault], [14, 5, 1])[0]
        with suppress(UserError):
            act(harness, random)
        harness.check()
        assert_within_limits(harness)
    let_everything_end(harness, random)
    assert harness.engine.is_idle
    assert not harness.engine._world.runs


@pytest.mark.parametrize("seed", SEEDS[:50])
def test_restarts_change_no_result(harness_with, seed):
    def results(restarts):
        harness = harness_with(parallelism=1000)
        harness.send(commands.SetPool(Pool(name="narrow", slots=-1)))
        spec = random_dag(Random(seed))
        harness.start(without_limits(spec))
        random = Random(seed)
        while not harness.run().state.finished:
            play_agent(harness, random)
            if restarts:
                harness.restart()
        tries = {name: (each.state, each.try_number) for name, each in harness.instances().items()}
        return harness.run().state, tries

    assert results(restarts=True) == results(restarts=False)


def without_limits(spec):
    """Which of two equals gets a slot first is not promised, so here none has to wait."""
    unlimited = {"max_active_tis_per_dag": None, "max_active_tis_per_dagrun": None}
    tasks = tuple(structs.replace(each, **unlimited) for each in spec.tasks)
    return structs.replace(spec, tasks=tasks, max_active_tasks=1000)


def play_agent(harness, random):
    if not harness.work or random.random() < 0.1:
        harness.wait(minutes=1)
        return
    start = random.choice(sorted(harness.work.values(), key=order_of))
    if isinstance(start.work, TaskWork):
        play_task(harness, random, start)
        return
    if isinstance(start.work, TriggerWork) and random.random() < 0.9:
        ends_as = random.choice([None, None, TaskState.SUCCESS, TaskState.FAILED])
        harness.tell(Reported(start.execution_id, TriggerFired("event", ends_as)))
    harness.exit(start)


def order_of(start):
    """An order that does not depend on ids, nor on when each was dispatched."""
    startup = start.work.startup
    place = (startup.ti.task_id, startup.ti.region_index or 0) if startup else ("", 0)
    return type(start.work).__name__, place


def play_task(harness, random, start):
    startup, now = start.work.startup, harness.now
    spec = harness.engine.version(startup.ti.dag_version_id).spec
    children = [each.task_id for each in spec.tasks if startup.ti.task_id in each.upstream]
    if children and random.random() < 0.1:
        skipped = random.sample(children, 1)
        harness.tell(Reported(start.execution_id, Branch(skipped=tuple(skipped))))
        if startup.ti.map_index < 0:
            harness.tell(Reported(start.execution_id, SkipDownstreamTasks(skipped)))
    others = [
        None,
        EndTask(TaskState.SKIPPED, now),
        RescheduleTask(now + MINUTE, now),
        DeferTask("Trigger", "resume", trigger_timeout=random.choice([None, MINUTE])),
        AwaitInputTask("answered", timeout=MINUTE),
    ]
    chance, loop = random.random(), startup.ti_context.loop
    if chance < 0.05:
        # Its `Exited` comes at some later step.
        harness.report(start, SucceedTask(now))
    elif chance < 0.7:
        stop = loop and (loop.index == loop.max_iterations or random.random() < 0.3)
        harness.succeed_in(start, items=random.choice([0, 1, 2, 2, 3, None]), stop=stop)
    elif chance < 0.8:
        harness.fail_in(start)
    else:
        harness.exit(start, random.choice(others))


def play_user(harness, random):
    def flags(*names):
        return {name: random.random() < 0.3 for name in names}

    runs = harness.store.all(Run)
    run = random.choice(runs).key if runs else None
    instances = sorted(harness.instances(run).items()) if run else []
    if not instances or random.random() < 0.15:
        harness.trigger(logical_date=day(random.randint(1, 20)))
        return
    _, instance = random.choice(instances)
    chosen = random.choice(
        [TaskSelector(instance.task_id), TaskSelector(*instance.key[::2], instance.iteration)]
    )
    reach = flags("upstream", "downstream", "past", "future")
    clearing = flags("only_failed", "dry_run", "prevent_running", "run_on_latest_version")
    clearing |= {name: not off for name, off in flags("reset_runs", "later_iterations").items()}
    random.choice(
        [
            lambda: harness.clear(chosen, run=run, **reach, **clearing),
            lambda: harness.clear(chosen, run=run, downstream=True),
            lambda: harness.send(commands.ClearRun(run, **flags("only_new"))),
            lambda: harness.mark(random.choice(["success", "failed"]), chosen, run=run, **reach),
            lambda: harness.send(commands.MarkRun(run, random.choice(list(RunState)))),
            lambda: harness.send(commands.ExplainRun(run)),
            lambda: harness.send(commands.DeleteRun(run)),
            lambda: harness.send(commands.DeleteTasks(run, (chosen,))),
            lambda: harness.register(random_dag(random), bundle=random.choice([None, "a", "b"])),
            lambda: harness.send(commands.SetSchedulingState("dag", random.choice(PAUSES))),
        ]
    )()


PAUSES = [SchedulingState.ACTIVE, SchedulingState.ACTIVE, SchedulingState.PAUSED]


def play_fault(harness, random):
    if random.random() < 0.2:
        harness.now += random.choice([-MINUTE, 30 * MINUTE])
    elif random.random() < 0.3:
        harness.send(AgentLost(harness.agent_id, "It was killed."))
        harness.new_agent()
    else:
        if harness.work and random.random() < 0.5:
            del harness.work[random.choice(list(harness.work))]
        harness.restart()


def assert_within_limits(harness):
    assert len(harness.executions(TaskWork | CallbackWork)) <= harness.slots
    used = Counter()
    for instance in harness.store.current.values():
        if instance.state in EXECUTING_STATES:
            used[instance.pool] += instance.pool_slots
    assert used["narrow"] <= NARROW


def let_everything_end(harness, random):
    """Only a run that waits for a failure in the past may need a person."""
    harness.send(commands.SetSchedulingState("dag", SchedulingState.ACTIVE))
    for _ in range(5000):
        if harness.engine.is_idle:
            return
        if harness.work or harness.engine.next_deadline:
            play_agent(harness, random)
            continue
        running = harness.store.all(Run, state=RunState.RUNNING)
        stuck = min(running, key=lambda run: run.logical_date)
        waits = harness.send(commands.ExplainRun(stuck.key))
        held = next(wait.task.task_id for wait in waits if wait.cause is Cause.PAST)
        harness.mark("skipped", held, run=stuck.key)
