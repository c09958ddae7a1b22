"""Agents that come, go and die."""

from dexaflow.engine.executions import reports
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks
from dexaflow.engine.tasks import results, transitions
from dexaflow.model.events import AgentJoined, AgentLeft, AgentLost, AgentServes
from dexaflow.model.faults import blaming
from dexaflow.model.instructions import Send
from dexaflow.model.protocol import Exited, Stop
from dexaflow.model.run import Execution, ExecutionKind
from dexaflow.model.states import RunState, TaskState

_MOST_REDISPATCHES = 2


def agent_joined(world: World, event: AgentJoined) -> None:
    hello = event.hello
    agent = world.fleet.agent(hello.agent_id)
    agent.slots, agent.hostname, agent.unixname = hello.slots, hello.hostname, hello.unixname
    agent.pod = hello.pod
    agent.codebases = frozenset()
    for execution_id in sorted(hello.executions - agent.executions.keys()):
        world.instructions.append(Send(agent.id, Stop(execution_id, "It was given up as lost.")))
    for execution in list(agent.executions.values()):
        if execution.id not in hello.executions:
            with blaming(execution.run_key):
                _never_arrived(world, execution)
        elif execution.stop_reason:
            world.instructions.append(Send(agent.id, Stop(execution.id, execution.stop_reason)))


def agent_serves(world: World, event: AgentServes) -> None:
    world.fleet.agent(event.agent_id).codebases = event.codebases
    world.ready.reopen_agents(event.codebases)


def agent_left(world: World, event: AgentLeft) -> None:
    if agent := world.fleet.agents.get(event.agent_id):
        agent.codebases = frozenset()


def agent_lost(world: World, event: AgentLost) -> None:
    agent = world.fleet.agents.get(event.agent_id)
    if agent is None:
        return
    agent.codebases = frozenset()
    for execution in list(agent.executions.values()):
        if execution.kind is ExecutionKind.TRIGGER:
            _restart_trigger(world, execution)
        else:
            failure = f"The agent that ran it was lost: {event.reason}"
            with blaming(execution.run_key):
                reports.exited(world, execution, Exited(world.now, failure=failure))
    del world.fleet.agents[agent.id]


def _never_arrived(world: World, execution: Execution) -> None:
    """The agent itself says so, and therefore a second dispatch cannot start the work twice."""
    run, found = world.runs.get(execution.run_key), world.try_of(execution)
    is_wanted = world.fleet.is_wanted(execution)
    if execution.kind is ExecutionKind.TRIGGER:
        _restart_trigger(world, execution)
    elif run and is_wanted and (callback := run.callbacks.get(execution.subject_id)):
        reports.forget(world, execution)
        callback.state = RunState.QUEUED
        world.save(callback)
        callbacks.track(world, run, callback)
    elif found and is_wanted and found[1].state is TaskState.QUEUED:
        run, instance = found
        reports.forget(world, execution)
        if instance.redispatches < _MOST_REDISPATCHES:
            instance.redispatches += 1
            transitions.move(world, run, instance, TaskState.SCHEDULED)
        else:
            reason = f"It was sent to an agent {_MOST_REDISPATCHES + 1} times, and never arrived."
            world.log(instance.id, reason)
            results.fail_or_retry(world, run, instance, reason)
    else:
        failure = "The agent that ran it no longer knows of it."
        reports.exited(world, execution, Exited(world.now, failure=failure))


def _restart_trigger(world: World, execution: Execution) -> None:
    found = world.fleet.is_wanted(execution) and world.try_of(execution)
    reports.forget(world, execution)
    if found:
        transitions.queue_trigger(world, *found)
