"""Keeps a pool of pods for each codebase and shape of pod, as large as its queue asks for."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from uuid import uuid4

from dexaflow.executors.kubernetes.cluster import Cluster, PassingError
from dexaflow.executors.kubernetes.gateway import PodGateway
from dexaflow.executors.kubernetes.manifests import Manifests
from dexaflow.executors.kubernetes.options import Options
from dexaflow.executors.kubernetes.pods import Pod
from dexaflow.executors.kubernetes.stand_in import fail_waiting_work
from dexaflow.executors.plane import ControlPlane, Demand
from dexaflow.executors.replica import MARGIN_SECONDS, PING_SECONDS, AgentPort
from dexaflow.model.codebase import AgentKind
from dexaflow.model.errors import UserError

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25
"""A look is at memory alone, which a watch keeps true."""
_ERROR_SECONDS = 30.0
"""For an error, such as that of a pull, to pass by itself."""
_PAUSE_SECONDS = 3.0
_LONGEST_PAUSE_SECONDS = 60.0
_OWN_POD_IDLE_SECONDS = 2.0
"""It may hold what another task's pod is waiting for, such as a GPU."""


@dataclass
class _Setback:
    """Of a pool whose new pods do not work."""

    since: float = field(default_factory=time.monotonic)
    latest: float = 0
    refused_since: float | None = None

    def is_pausing(self, demand: Demand) -> bool:
        """The longer it has lasted, the rarer the attempts that no task is waiting for."""
        pause = 0 if demand.waiting else min((self.latest - self.since) / 4, _LONGEST_PAUSE_SECONDS)
        return time.monotonic() < self.latest + max(pause, _PAUSE_SECONDS)


class KubernetesExecutor:
    """For one term. Its pods outlast it, and the next leader adopts them."""

    def __init__(self, options: Options, agent_port: AgentPort, lease: float) -> None:
        self._options = options
        self._agent_port = agent_port
        self._lease = lease
        self._manifests = Manifests(options, lease)
        self._recipe = self._manifests.recipe
        self._error_seconds = min(_ERROR_SECONDS, options.start_seconds)
        self._cluster = Cluster(options.name)
        self._setbacks: dict[AgentKind, _Setback] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._failings: dict[AgentKind, asyncio.Task[None]] = {}

    async def start(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._gateway = PodGateway(plane, self._agent_port.token, self._cluster.pods, self._recipe)
        await self._gateway.listen(self._agent_port.listener.dup(), PING_SECONDS)
        self._tasks = [asyncio.create_task(it) for it in (self._cluster.watch(), self._tend())]

    async def stop(self) -> None:
        tasks = [*self._tasks, *self._failings.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._gateway.close()
        await self._cluster.close()

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            try:
                await self._look()
            except Exception:
                log.exception("Tending the pods failed.")
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _look(self) -> None:
        self._account_for_agents()
        pools: dict[AgentKind, list[Pod]] = defaultdict(list)
        for pod in list(self._cluster.pods.values()):
            if pod.delete_at is None:
                await self._check(pod)
            if pod.delete_at is not None:
                await self._remove(pod)
            elif pod.recipe == self._recipe and not (pod.is_leaving or pod.is_gone):
                pools[pod.agent_kind].append(pod)
        demands = {demand.agent_kind: demand for demand in self._plane.demands()}
        for kind, pool in pools.items():
            await self._shrink(pool, self._sizes(demands[kind])[0] if kind in demands else 0)
        self._setbacks = {kind: it for kind, it in self._setbacks.items() if kind in demands}
        if self._cluster.is_known:
            for kind, demand in demands.items():
                await self._grow(pools[kind], demand)

    def _account_for_agents(self) -> None:
        """One whose pod is not to be found gets a nameless one, so that its silence is timed."""
        pods, known = self._cluster.pods, set(self._plane.known_agents())
        for agent_id in known - pods.keys():
            pods[agent_id] = Pod(agent_id, is_gone=True)
        for agent_id, pod in list(pods.items()):
            if agent_id in known:
                pod.note_connection()
            elif not pod.name:
                del pods[agent_id]

    # One pod

    async def _check(self, pod: Pod) -> None:
        now = time.monotonic()
        if pod.agent_id in self._gateway.greeted:
            pod.note_connection()
        if pod.end:
            await self._gateway.see_off(pod.agent_id)
            # A node that evicts a pod may report that only after the end of its containers.
            cause = await self._cluster.last_warning(pod, reason="Evicted") or pod.end
            await self._give_up(pod, f"The pod {pod.name} ended. {cause}.")
        elif self._gateway.is_connected(pod.agent_id):
            pod.heard_at = now
            if self._plane.is_busy(pod.agent_id):
                pod.busy_at = now
            elif pod.recipe != self._recipe:
                await self._retire(pod)
        elif pod.has_connected:
            # Even if the pod is gone: one that was deleted by force may still be running.
            if now - pod.heard_at > self._lease + MARGIN_SECONDS:
                await self._give_up(pod, "Its pod vanished, or was cut off from the server.")
        elif pod.is_leaving or pod.is_gone or pod.recipe != self._recipe:
            await self._retire(pod)
        elif now - pod.heard_at > self._options.start_seconds or (
            pod.broken_at and now - pod.broken_at > self._error_seconds
        ):
            late = f"Its agent did not connect within {self._options.start_seconds:g} s"
            cause = pod.obstacle or await self._cluster.last_warning(pod) or late
            await self._give_up(pod, f"The pod {pod.name} did not start. {cause}.")

    async def _give_up(self, pod: Pod, cause: str) -> None:
        log.warning("%s", cause)
        await self._retire(pod, cause)
        if not (pod.has_connected or pod.is_leaving or pod.is_inherited):
            self._fail(pod.agent_kind, cause)
        elif pod.ran_out_of_memory:
            # An import that is too large for a pod would be put to one new pod after another.
            self._fail(pod.agent_kind, cause, only_calls=True)

    async def _retire(self, pod: Pod, reason: str = "Its pod was no longer needed.") -> None:
        """It gets no work from this moment, so one that was idle just now loses none."""
        pod.delete_at = time.monotonic()
        self._plane.lost(pod.agent_id, reason)
        await self._gateway.dismiss(pod.agent_id)

    async def _remove(self, pod: Pod) -> None:
        if pod.is_gone:
            del self._cluster.pods[pod.agent_id]
            self._gateway.forget(pod.agent_id)
        elif not pod.is_leaving and time.monotonic() > (pod.delete_at or 0):
            pod.delete_at = time.monotonic() + _PAUSE_SECONDS
            try:
                await self._cluster.delete(pod)
            except UserError as error:
                log.warning("The pod %s cannot be deleted. %s", pod.name, error)

    # One pool

    def _sizes(self, demand: Demand) -> tuple[int, int]:
        least, most = self._options.pool_sizes_for(demand.workers)
        return 0 if demand.agent_kind.pod else least, most

    async def _shrink(self, pool: list[Pod], least: int) -> None:
        """From its newest, since the oldest has the triggers and parses the files."""
        ready = [pod for pod in pool if self._gateway.is_connected(pod.agent_id)]
        for pod in ready[least:]:
            patience = _OWN_POD_IDLE_SECONDS if pod.agent_kind.pod else self._options.idle_seconds
            if time.monotonic() - pod.busy_at > patience and not self._plane.is_busy(pod.agent_id):
                await self._retire(pod)
                pool.remove(pod)

    async def _grow(self, pool: list[Pod], demand: Demand) -> None:
        """To twice its size at most, since other limits may let few of the waiting tasks start."""
        least, most = self._sizes(demand)
        ready = sum(self._gateway.is_connected(pod.agent_id) for pod in pool)
        more = min(math.ceil(demand.waiting / self._manifests.slots_for(demand)), max(ready, 1))
        wanted = min(max(ready + more, least), most)
        if ready >= wanted:
            self._setbacks.pop(demand.agent_kind, None)
        for _ in range(wanted - len(pool)):
            if not (
                (setback := self._setbacks.get(demand.agent_kind)) and setback.is_pausing(demand)
            ):
                await self._create(demand)

    async def _create(self, demand: Demand) -> None:
        kind, agent_id = demand.agent_kind, uuid4()
        name = f"{self._options.name}-{kind.codebase[:12]}-{agent_id.hex[:10]}"
        pod = Pod(agent_id, name, kind, self._recipe, is_inherited=False)
        try:
            manifest = self._manifests.of(pod, demand, self._gateway.token_of(pod))
            await self._cluster.create(pod, manifest)
        except UserError as error:
            log.warning("%s", cause := f"No pod could be created. {error}")
            setback = self._note_setback(kind)
            setback.refused_since = setback.refused_since or setback.latest
            waited = setback.latest - setback.refused_since
            if not isinstance(error, PassingError) or waited > self._options.start_seconds:
                setback.refused_since = None
                self._fail(kind, cause)
        else:
            if kind in self._setbacks:
                self._setbacks[kind].refused_since = None

    def _note_setback(self, kind: AgentKind) -> _Setback:
        setback = self._setbacks.setdefault(kind, _Setback())
        setback.latest = time.monotonic()
        return setback

    def _fail(self, kind: AgentKind, cause: str, *, only_calls: bool = False) -> None:
        """While the pool has a pod that works, its work waits its turn for that."""
        self._note_setback(kind)
        pool = (pod for pod in self._cluster.pods.values() if pod.agent_kind == kind)
        working = (pod for pod in pool if pod.has_connected and pod.delete_at is None)
        if kind not in self._failings and all(pod.recipe != self._recipe for pod in working):
            failing = fail_waiting_work(self._plane, kind, cause, only_calls=only_calls)
            self._failings[kind] = asyncio.create_task(failing)
            self._failings[kind].add_done_callback(lambda _: self._failings.pop(kind))
