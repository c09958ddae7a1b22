"""The agents, and the work that is committed to them."""

from collections import Counter
from dataclasses import dataclass, field
from uuid import UUID

from dexaflow.model.codebase import AgentKind
from dexaflow.model.overrides import PodShape
from dexaflow.model.run import Execution, ExecutionKind, RunKey


@dataclass(eq=False)
class LiveAgent:
    id: UUID
    slots: int = 0
    hostname: str | None = None
    unixname: str | None = None
    pod: PodShape | None = None
    codebases: frozenset[str] = frozenset()
    """Empty while it is not connected."""
    executions: dict[UUID, Execution] = field(default_factory=dict)
    processes: int = 0

    def fits(self, agent_kind: AgentKind) -> bool:
        return agent_kind.codebase in self.codebases and agent_kind.pod == self.pod

    def has_room(self, agent_kind: AgentKind) -> bool:
        return self.processes < self.slots and self.fits(agent_kind)


class Fleet:
    def __init__(self) -> None:
        self.agents: dict[UUID, LiveAgent] = {}
        self.executions: dict[UUID, Execution] = {}
        self.wanted: dict[UUID, Execution] = {}
        """By the try or callback that is waiting to hear from it."""
        self.of_run: Counter[RunKey] = Counter()
        self.processes = 0

    def agent(self, agent_id: UUID) -> LiveAgent:
        if agent_id not in self.agents:
            self.agents[agent_id] = LiveAgent(agent_id)
        return self.agents[agent_id]

    def free_agent(self, agent_kind: AgentKind, preferred: UUID | None = None) -> LiveAgent | None:
        """One with a slot for a process: the preferred one, or else the least busy."""
        agent = self.agents.get(preferred) if preferred else None
        if agent and agent.has_room(agent_kind):
            return agent
        free = (agent for agent in self.agents.values() if agent.has_room(agent_kind))
        return max(free, key=lambda agent: agent.slots - agent.processes, default=None)

    def serving_agent(self, codebase: str) -> LiveAgent | None:
        """One for a trigger, which needs no slot."""
        serving = [agent for agent in self.agents.values() if agent.fits(AgentKind(codebase))]
        return min(serving, key=lambda agent: len(agent.executions), default=None)

    def add(self, execution: Execution) -> None:
        agent = self.agent(execution.agent_id)
        self.executions[execution.id] = agent.executions[execution.id] = execution
        if execution.stop_reason is None:
            self.wanted[execution.subject_id] = execution
        self._count(agent, execution, 1)

    def remove(self, execution: Execution) -> None:
        agent = self.agents[execution.agent_id]
        del self.executions[execution.id], agent.executions[execution.id]
        if self.is_wanted(execution):
            del self.wanted[execution.subject_id]
        self._count(agent, execution, -1)

    def is_wanted(self, execution: Execution) -> bool:
        return self.wanted.get(execution.subject_id) is execution

    def _count(self, agent: LiveAgent, execution: Execution, change: int) -> None:
        if execution.kind is not ExecutionKind.TRIGGER:
            agent.processes += change
            self.processes += change
        self.of_run[execution.run_key] += change
        if not self.of_run[execution.run_key]:
            del self.of_run[execution.run_key]
