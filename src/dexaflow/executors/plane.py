"""What every executor is given, and what it offers."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol
from uuid import UUID

from msgspec import Struct

from dexaflow.model.codebase import AgentKind
from dexaflow.model.pod_templates import Workers
from dexaflow.model.protocol import FromAgent, Hello, ToAgent

Sender = Callable[[Sequence[ToAgent]], None]
"""Queues messages for one agent. It never blocks, and never raises."""


class Demand(Struct, frozen=True):
    agent_kind: AgentKind
    image: str | None
    workers: Workers
    waiting: int
    """The tasks that are in line for a slot on an agent."""


class ControlPlane(Protocol):
    """The scheduler, as executors see it. Call it only on its event loop."""

    def connected(
        self,
        hello: Hello,
        send: Sender,
        hang_up: Callable[[], None],
        serves: Callable[[str], bool] = ...,
    ) -> None:
        """`hang_up` closes the connection, so that the agent reconnects and repeats itself.

        `serves` says which codebases it may be sent, and get the work of. By default, all.
        """

    def received(self, agent_id: UUID, messages: Sequence[FromAgent]) -> None: ...

    def disconnected(self, agent_id: UUID) -> None: ...

    def lost(self, agent_id: UUID, reason: str) -> None:
        """The agent is dead, and nothing that it started is still running."""

    def known_agents(self) -> Collection[UUID]:
        """Those that have ever connected and have not been reported lost, across restarts."""

    def is_busy(self, agent_id: UUID) -> bool:
        """Whether losing it might cost a try. Its triggers would just start again elsewhere."""

    def demands(self) -> Sequence[Demand]:
        """One for each codebase that is served, and for each shape of pod that is waited for."""


class Executor(Protocol):
    """Keeps agents alive and connected."""

    async def start(self, plane: ControlPlane) -> None: ...

    async def stop(self) -> None:
        """End its agents and all that they started."""
