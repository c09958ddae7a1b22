"""Committing work to the agents that have room for it."""

from uuid import UUID

from msgspec import msgpack

from dexaflow.engine.executions.startup import callback_work, likely_inputs, startup_details
from dexaflow.engine.memory.fleet import LiveAgent
from dexaflow.engine.memory.limits import agent_kind_of
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks
from dexaflow.engine.tasks import transitions, waits
from dexaflow.model.codebase import AgentKind
from dexaflow.model.faults import blaming
from dexaflow.model.instructions import Input, Send
from dexaflow.model.protocol import Start, TaskWork, TriggerWork, Work
from dexaflow.model.run import Callback, Execution, ExecutionKind, TaskInstance, TaskKey
from dexaflow.model.states import RunState, TaskState


def dispatch(world: World) -> None:
    """Callbacks go first: they are short, and often tell of a failure."""
    _start_triggers(world)
    _start_callbacks(world)
    while _has_room(world) and (ready := world.ready.pop()):
        run, instance = ready
        with blaming(run.key):
            _start_task(world, run, instance)


def _has_room(world: World) -> bool:
    return world.fleet.processes < world.settings.parallelism


def _start_task(world: World, run: LiveRun, instance: TaskInstance) -> None:
    # The agent that ran the run's last task may still have its file imported.
    agent = world.fleet.free_agent(agent_kind_of(run, instance), run.last_agent_id)
    assert agent, "the queue gives only what an agent has room for"
    run.last_agent_id = agent.id
    instance.queued_at, instance.end_date = world.now, None
    instance.hostname, instance.unixname = agent.hostname, agent.unixname
    transitions.move(world, run, instance, TaskState.QUEUED)
    work = TaskWork(startup_details(world, run, instance))
    inputs = likely_inputs(run, instance)
    _commit(world, run, agent, ExecutionKind.TASK, instance.id, instance.key, work, inputs)


def _start_triggers(world: World) -> None:
    for key, waiting in list(world.unstarted_triggers.items()):
        run = world.runs[key]
        while waiting and (agent := world.fleet.serving_agent(run.origin.codebase)):
            instance = waiting.popleft()
            trigger = run.triggers.get(instance.id)
            if not trigger or instance.id in world.fleet.wanted:
                continue
            with blaming(key):
                if waits.sleeps_first(world, run, instance, trigger):
                    continue
                startup = startup_details(world, run, instance)
            kwargs = msgpack.decode(trigger.kwargs)
            work = TriggerWork(trigger.classpath, kwargs, startup, (), instance.due_at)
            _commit(world, run, agent, ExecutionKind.TRIGGER, instance.id, instance.key, work)
        if not waiting:
            del world.unstarted_triggers[key]


def _start_callbacks(world: World) -> None:
    for key, waiting in list(world.unstarted_callbacks.items()) if _has_room(world) else ():
        run = world.runs[key]
        agent_kind = AgentKind(run.origin.codebase)
        while waiting and _has_room(world) and (agent := world.fleet.free_agent(agent_kind)):
            with blaming(key):
                _start_callback(world, run, agent, waiting.popleft())
        if not waiting:
            del world.unstarted_callbacks[key]


def _start_callback(world: World, run: LiveRun, agent: LiveAgent, callback: Callback) -> None:
    work = callback_work(world, run, callback)
    if work.of_task and work.startup is None:
        callbacks.finish(world, run, callback, "Its task instance no longer exists.")
        world.leaving[run] = None
        return
    callback.state = RunState.RUNNING
    world.save(callback)
    _commit(world, run, agent, ExecutionKind.CALLBACK, callback.id, callback.task, work)


def _commit(
    world: World,
    run: LiveRun,
    agent: LiveAgent,
    kind: ExecutionKind,
    subject_id: UUID,
    task: TaskKey | None,
    work: Work,
    inputs: tuple[Input, ...] = (),
) -> None:
    execution = Execution(
        id=world.new_id(),
        agent_id=agent.id,
        kind=kind,
        subject_id=subject_id,
        dag_id=run.key.dag_id,
        run_id=run.key.run_id,
    )
    if task:
        execution.task_id, execution.iteration, execution.map_index = task
    world.fleet.add(execution)
    world.save(execution)
    start = Start(execution.id, run.origin.codebase, subject_id, work)
    world.instructions.append(Send(agent.id, start, inputs))
