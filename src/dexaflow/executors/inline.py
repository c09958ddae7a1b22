"""Runs executions in the process that asked for them, as `dag.test()` does."""

import asyncio
from collections.abc import Sequence

from dexaflow.executors.plane import ControlPlane
from dexaflow.model.protocol import FromAgent, ToAgent
from dexaflow.runtime.inline.agent import InlineAgent, Turns


class InlineExecutor:
    """Its one agent shares the scheduler's event loop. Another thread must take the `turns`."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns

    async def start(self, plane: ControlPlane) -> None:
        loop = asyncio.get_running_loop()
        self._plane = plane
        self._agent = agent = InlineAgent(self._turns)

        # Each hears the other on the loop's next turn, as over a socket.
        def to_plane(messages: Sequence[FromAgent]) -> None:
            loop.call_soon(plane.received, agent.id, messages)

        def to_agent(messages: Sequence[ToAgent]) -> None:
            loop.call_soon(agent.receive, messages, to_plane)

        plane.connected(agent.hello(), to_agent, agent.outbox.disconnected)

    async def stop(self) -> None:
        self._agent.outbox.disconnected()
        self._turns.close()
        self._plane.lost(self._agent.id, "The test has ended.")
