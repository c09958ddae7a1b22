"""The limits on what runs at once, and how much of each is in use."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from dexaflow.engine.memory.fleet import Fleet
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.model.codebase import AgentKind
from dexaflow.model.run import Pool, TaskInstance
from dexaflow.model.states import TaskState

EXECUTING_STATES = frozenset({TaskState.QUEUED, TaskState.RUNNING, TaskState.RESTARTING})
"""Those in which a try has a process, or is about to."""
_HOLDING_STATES = EXECUTING_STATES | {TaskState.DEFERRED, TaskState.AWAITING_INPUT}


class Kind(StrEnum):
    POOL = auto()
    RUN = auto()
    TASK = auto()
    TASK_IN_RUN = auto()
    AGENTS = auto()


class Limit(Struct, frozen=True, gc=False):
    kind: Kind
    subject: Hashable


class _Applying(NamedTuple):
    """The limits that count one instance."""

    pool: Limit
    run: Limit
    task: Limit
    task_in_run: Limit


def agent_kind_of(run: LiveRun, instance: TaskInstance) -> AgentKind:
    return AgentKind(run.origin.codebase, run.graph.nodes[instance.task_id].spec.pod)


class Limits:
    def __init__(self, fleet: Fleet) -> None:
        self.pools: dict[str, Pool] = {}
        self._fleet = fleet
        self._used: dict[Limit, int] = {}
        self._deferred: Counter[str] = Counter()

    def count(
        self, instance: TaskInstance, was: TaskState | None, now: TaskState | None
    ) -> Sequence[Limit]:
        """An instance has changed state. Gives the limits that may have more room for it."""
        if was in EXECUTING_STATES and now in EXECUTING_STATES:
            return []
        if now in _HOLDING_STATES:
            self._hold(instance, now, 1)
        return self._hold(instance, was, -1) if was in _HOLDING_STATES else []

    def reached(self, run: LiveRun, instance: TaskInstance) -> Iterator[Limit]:
        """Those that keep a scheduled instance from starting."""
        limits = _limits_on(instance)
        for limit, most in zip(limits, self._capacities(run, instance), strict=True):
            need = instance.pool_slots if limit is limits.pool else 1
            if most is not None and self.used(limit) + need > most:
                yield limit
        agent_kind = agent_kind_of(run, instance)
        if not self._fleet.free_agent(agent_kind, run.last_agent_id):
            yield Limit(Kind.AGENTS, agent_kind)

    def used(self, limit: Limit) -> int:
        used = self._used.get(limit, 0)
        if limit.kind is Kind.POOL:
            pool = self.pools.get(str(limit.subject))
            if pool and pool.include_deferred:
                used += self._deferred[pool.name]
        return used

    def capacity(self, limit: Limit, run: LiveRun, instance: TaskInstance) -> int:
        """Of one that has been reached."""
        return self._capacities(run, instance)[_limits_on(instance).index(limit)] or 0

    def _capacities(self, run: LiveRun, instance: TaskInstance) -> tuple[int | None, ...]:
        """In the order of `_Applying`, with None where there is no limit."""
        pool, task = self.pools.get(instance.pool), run.graph.nodes[instance.task_id].spec
        return (
            0 if pool is None else None if pool.slots < 0 else pool.slots,
            # The current version's, so that a change also counts for runs that are under way.
            run.dag.version.spec.max_active_tasks,
            task.max_active_tis_per_dag,
            task.max_active_tis_per_dagrun,
        )

    def _hold(self, instance: TaskInstance, state: TaskState | None, change: int) -> _Applying:
        limits = _limits_on(instance)
        if state in EXECUTING_STATES:
            self._add(limits.pool, change * instance.pool_slots)
            self._add(limits.run, change)
        elif state is TaskState.DEFERRED:
            self._deferred[instance.pool] += change * instance.pool_slots
        self._add(limits.task, change)
        self._add(limits.task_in_run, change)
        return limits

    def _add(self, limit: Limit, amount: int) -> None:
        if used := self._used.pop(limit, 0) + amount:
            self._used[limit] = used


def _limits_on(instance: TaskInstance) -> _Applying:
    dag_id, run_id, task_id = instance.dag_id, instance.run_id, instance.task_id
    return _Applying(
        Limit(Kind.POOL, instance.pool),
        Limit(Kind.RUN, (dag_id, run_id)),
        Limit(Kind.TASK, (dag_id, task_id)),
        Limit(Kind.TASK_IN_RUN, (dag_id, run_id, task_id)),
    )
