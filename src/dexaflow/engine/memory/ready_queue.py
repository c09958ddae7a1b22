"""The scheduled instances, in the order in which they get slots.

Those of one run that the same limits apply to share a lane. Lanes go by the priority of their first
instance, and take turns among equals. A lane that meets a limit parks there, and costs nothing
until that limit has room. Then its lanes come back one at a time, for as long as the room lasts.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import chain, count
from typing import NamedTuple

from dexaflow.engine.memory.limits import Kind, Limit, Limits
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.model.codebase import AgentKind
from dexaflow.model.overrides import PodShape
from dexaflow.model.run import TaskInstance
from dexaflow.model.states import RunState, TaskState


class _LaneKey(NamedTuple):
    pool: str
    pool_slots: int
    limited_task_id: str | None
    pod: PodShape | None


class _Entry(NamedTuple):
    rank: int
    map_index: int
    turn: int
    instance: TaskInstance


@dataclass(eq=False)
class _Lane:
    run: LiveRun
    key: _LaneKey
    entries: list[_Entry] = field(default_factory=list)
    ticket: _Ticket | None = None

    def first(self) -> TaskInstance | None:
        """Instances that were skipped or cleared in the meantime drop out here."""
        while self.entries:
            instance = self.entries[0].instance
            if instance.state is TaskState.SCHEDULED and instance.is_current:
                return instance
            heappop(self.entries)
        return None

    def give_up_ticket(self) -> None:
        if self.ticket:
            self.ticket.lane = None
        self.ticket = None


@dataclass(eq=False)
class _Ticket:
    """A lane's place in line. One that was given up stays in its heap, with no lane."""

    lane: _Lane | None
    pool_slots: int
    parked_at: Limit | None = None


class _Place(NamedTuple):
    rank: int
    turn: int
    ticket: _Ticket


class ReadyQueue:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lanes: dict[LiveRun, dict[_LaneKey, _Lane]] = {}
        self._line: list[_Place] = []
        # Apart by size, so that a task that needs many slots does not hold up those that need one.
        self._parked: dict[Limit, dict[int, list[_Place]]] = {}
        self._short_of_agents: dict[AgentKind, None] = {}
        self._turns = count()

    def add(self, run: LiveRun, instance: TaskInstance) -> None:
        task = run.graph.nodes[instance.task_id].spec
        is_limited = (task.max_active_tis_per_dag, task.max_active_tis_per_dagrun) != (None, None)
        limited = task.task_id if is_limited else None
        key = _LaneKey(instance.pool, instance.pool_slots, limited, task.pod)
        lanes = self._lanes.setdefault(run, {})
        lane = lanes.get(key) or lanes.setdefault(key, _Lane(run, key))
        entry = _Entry(-instance.priority_weight, instance.map_index, next(self._turns), instance)
        outranks = not lane.entries or entry.rank < lane.entries[0].rank
        heappush(lane.entries, entry)
        if outranks or not lane.ticket:
            self._join_line(lane)

    def pop(self) -> tuple[LiveRun, TaskInstance] | None:
        """The next one that every limit has room for. It must be started before the next call."""
        while self._line:
            place = heappop(self._line)
            ticket, lane, came_from = place.ticket, place.ticket.lane, place.ticket.parked_at
            instance = lane.first() if lane and _may_start_tasks(lane.run) else None
            reached = list(self._limits.reached(lane.run, instance)) if lane and instance else []
            if came_from in reached:
                self._park(place, came_from)
                continue
            if came_from:
                self._unpark(came_from, ticket.pool_slots)
            if reached:
                self._park(place, reached[0])
            elif lane and instance:
                heappop(lane.entries)
                self._join_line(lane)
                return lane.run, instance
            elif lane:
                lane.give_up_ticket()
        return None

    def reopen(self, limit: Limit) -> None:
        """This limit may have room again."""
        for pool_slots in list(self._parked.get(limit, ())):
            self._unpark(limit, pool_slots)

    def reopen_agents(self, codebases: frozenset[str]) -> None:
        for agent_kind in [it for it in self._short_of_agents if it.codebase in codebases]:
            self.reopen(Limit(Kind.AGENTS, agent_kind))

    def waiting_for_agents(self) -> Counter[AgentKind]:
        """Upper bounds: other limits may hold some of them back, once there are agents."""
        waiting: Counter[AgentKind] = Counter()
        for agent_kind in self._short_of_agents:
            for place in chain(*self._parked[Limit(Kind.AGENTS, agent_kind)].values()):
                if (lane := place.ticket.lane) and _may_start_tasks(lane.run):
                    waiting[agent_kind] += len(lane.entries)
        return waiting

    def reconsider(self, run: LiveRun) -> None:
        """The run has started, or its Dag has changed."""
        for lane in self._lanes.get(run, {}).values():
            self._join_line(lane)

    def forget(self, run: LiveRun) -> None:
        for lane in self._lanes.pop(run, {}).values():
            parked_at = lane.ticket and lane.ticket.parked_at
            lane.give_up_ticket()
            if parked_at:
                # Nothing else would ever sweep a limit that was this run's alone.
                self.reopen(parked_at)

    def _join_line(self, lane: _Lane) -> None:
        lane.give_up_ticket()
        if lane.entries:
            lane.ticket = _Ticket(lane, lane.key.pool_slots)
            heappush(self._line, _Place(lane.entries[0].rank, next(self._turns), lane.ticket))

    def _park(self, place: _Place, limit: Limit) -> None:
        place.ticket.parked_at = limit
        sizes = self._parked.setdefault(limit, {})
        heappush(sizes.setdefault(place.ticket.pool_slots, []), place)
        if isinstance(limit.subject, AgentKind):
            self._short_of_agents[limit.subject] = None

    def _unpark(self, limit: Limit, pool_slots: int) -> None:
        sizes = self._parked.get(limit, {})
        if pool_slots not in sizes:
            return
        heappush(self._line, heappop(sizes[pool_slots]))
        if not sizes[pool_slots]:
            del sizes[pool_slots]
        if not sizes:
            del self._parked[limit]
            if isinstance(limit.subject, AgentKind):
                del self._short_of_agents[limit.subject]


def _may_start_tasks(run: LiveRun) -> bool:
    return run.record.state is RunState.RUNNING and not run.is_held
