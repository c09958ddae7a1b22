"""Keeps each asset watcher running for as long as an active Dag is scheduled on its asset."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import UUID

from msgspec import json

from dexaflow.engine.automation.asset_queues import AssetQueues
from dexaflow.engine.automation.asset_registry import AssetRegistry, declarations
from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.outlets import Update
from dexaflow.engine.automation.runtime_calls import backoff
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.timers import AT_ONCE
from dexaflow.engine.memory.world import World
from dexaflow.model.assets import Asset, AssetKey, AssetWatcher
from dexaflow.model.events import Reported
from dexaflow.model.faults import blaming
from dexaflow.model.instructions import Send
from dexaflow.model.protocol import Exited, Start, TriggerFired, TriggerWork
from dexaflow.model.run import Execution, ExecutionKind

_SHORTEST_CYCLE = timedelta(seconds=1)
"""For a trigger whose condition stays true, and which therefore ends at once each time."""

_RECOVERED_AFTER = timedelta(seconds=30)


@dataclass
class _Watch:
    """Assets whose watchers have equal triggers share one, which may be reading a queue."""

    watcher: AssetWatcher
    dag: LiveDag
    assets: dict[AssetKey, None] = field(default_factory=dict)


@dataclass
class _Health:
    not_before: datetime = AT_ONCE
    failures: int = 0


class Watchers:
    def __init__(
        self, world: World, registry: AssetRegistry, queues: AssetQueues, warnings: DagWarnings
    ) -> None:
        self._world = world
        self._registry = registry
        self._queues = queues
        self._warnings = warnings
        self._declared: dict[str, list[Asset]] = {}
        self._watches: dict[UUID, _Watch] = {}
        """By the subject of their executions."""
        self._health: dict[UUID, _Health] = {}
        self._started = {it.subject_id for it in world.fleet.wanted.values() if it.is_watcher}

    def declare(self, dag_id: str, dag: LiveDag | None) -> None:
        links = (link for link, _, _ in declarations(dag.version.spec)) if dag else ()
        self._declared.pop(dag_id, None)
        if watched := [link for link in links if isinstance(link, Asset) and link.watchers]:
            self._declared[dag_id] = watched

    def review(self) -> None:
        """Work out which should run, after a change to any Dag."""
        self._watches = {}
        for dag, asset, watcher in self._wanted():
            identity = json.encode((watcher.classpath, watcher.kwargs), order="sorted")
            # New code is a new watcher.
            subject = _uuid(identity + (dag.version.origin.bundle or "").encode())
            self._watches.setdefault(subject, _Watch(watcher, dag)).assets[asset.key] = None
        self.check_soon()

    def check_soon(self) -> None:
        if self._watches or self._started:
            self._world.timers.set(Watchers, AT_ONCE, self._check)

    def reported(self, execution: Execution, event: Reported) -> None:
        if not (watch := self._watches.get(execution.subject_id)):
            return
        health = self._health.setdefault(execution.subject_id, _Health())
        match event.report:
            case TriggerFired(payload):
                self._recovered(execution.subject_id)
                for key in watch.assets:
                    extra = {"from_trigger": True, "payload": payload}
                    self._queues.publish(Update(self._registry.by_key[key], extra))
            case Exited(failure=str(failure)) if self._world.fleet.is_wanted(execution):
                self._world.timers.cancel((_Health, execution.subject_id))
                health.failures += 1
                health.not_before = self._world.now + backoff(health.failures)
                message = f"The asset watcher {watch.watcher.name!r} failed.\n{failure}"
                self._warnings.set(watch.dag.record.dag_id, WarningKind.WATCHER, message)
        if isinstance(event.report, Exited):
            self.check_soon()

    def _wanted(self) -> Iterator[tuple[LiveDag, Asset, AssetWatcher]]:
        for dag_id in sorted(self._declared):
            for asset in self._declared[dag_id]:
                record = self._registry.active(asset.key)
                listeners = self._registry.listeners(record) if record else ()
                if any(self._world.dags[other].record.is_active for other in listeners):
                    yield from ((self._world.dags[dag_id], asset, it) for it in asset.watchers)

    def _check(self) -> None:
        world = self._world
        for subject in self._started - self._watches.keys():
            world.stop(subject, "No Dag is waiting for its asset.")
            self._health.pop(subject, None)
        self._started &= self._watches.keys()
        for subject, watch in self._watches.items():
            if subject in world.fleet.wanted:
                continue
            not_before = self._health.setdefault(subject, _Health()).not_before
            if not_before > world.now:
                world.timers.set((Watchers, subject), not_before, self._check)
            else:
                with blaming(watch.dag.record.dag_id):
                    self._start(subject, watch)

    def _start(self, subject: UUID, watch: _Watch) -> None:
        world, codebase = self._world, watch.dag.version.origin.codebase
        if not (agent := world.fleet.serving_agent(codebase)):
            return
        execution = Execution(
            id=world.new_id(),
            agent_id=agent.id,
            kind=ExecutionKind.TRIGGER,
            subject_id=subject,
            dag_id=watch.dag.record.dag_id,
            run_id="",
        )
        world.fleet.add(execution)
        world.save(execution)
        work = TriggerWork(watch.watcher.classpath, watch.watcher.kwargs, None, tuple(watch.assets))
        world.instructions.append(Send(agent.id, Start(execution.id, codebase, subject, work)))
        self._started.add(subject)
        self._health[subject].not_before = world.now + _SHORTEST_CYCLE
        recovered_at = world.now + _RECOVERED_AFTER
        world.timers.set((_Health, subject), recovered_at, lambda: self._recovered(subject))

    def _recovered(self, subject: UUID) -> None:
        if (watch := self._watches.get(subject)) and subject in self._health:
            self._health[subject].failures = 0
            dag = watch.dag
            others = (id for id, other in self._watches.items() if other.dag is dag)
            if not any(self._health.get(id, _Health()).failures for id in others):
                self._warnings.set(dag.record.dag_id, WarningKind.WATCHER, None)


def _uuid(content: bytes) -> UUID:
    return UUID(bytes=sha256(content).digest()[:16])
