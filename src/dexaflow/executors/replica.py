"""Running tasks on the machine of whichever replica of a server leads.

The leader has a local agent. When the lead passes, that agent goes on with its tasks and reports to
the next leader, as a visitor: it gets no new work, and is dismissed once its tasks have ended.
"""

import asyncio
import hashlib
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from uuid import UUID, uuid4

import psutil

from dexaflow.executors.gateway import Gateway
from dexaflow.executors.local import LocalExecutor
from dexaflow.executors.plane import ControlPlane
from dexaflow.runtime import strays
from dexaflow.runtime.agent.address import Address, HeadStart
from dexaflow.runtime.orders import mark_of

log = logging.getLogger(__name__)

MARGIN_SECONDS = 15.0
"""Past its lease, an agent needs this long at most to notice the silence and to end its tasks."""
_LOOK_SECONDS = 0.25
PING_SECONDS = 5.0


@dataclass(frozen=True, kw_only=True)
class AgentPort:
    """Where agents from elsewhere reach this replica."""

    listener: socket.socket
    token: str


class ReplicaExecutor(LocalExecutor):
    """For one term."""

    def __init__(
        self,
        state_dir: Path,
        slots: int,
        *,
        lease: float,
        agent_port: AgentPort,
        successors_file: Path,
        may_leave_tasks: Callable[[], bool],
    ) -> None:
        """`may_leave_tasks` is asked at the end: will some leader be there to hear of them?"""
        super().__init__(state_dir, slots, outlives_control_plane=True, lease=lease)
        self._options += ["--successors", str(successors_file)]
        self._patience = lease + MARGIN_SECONDS
        self._agent_port = agent_port
        self._may_leave_tasks = may_leave_tasks
        self._hosting: asyncio.Task[None] | None = None

    def stand_by(self, first: HeadStart) -> None:
        """Have an agent import Airflow now, for a later term to adopt. There is only ever one."""
        previous = Address.read(self._address_file)
        if not (previous and self._is_alive(previous.agent_id)):
            if previous:
                self._lock_file(previous.agent_id).unlink(missing_ok=True)
            self._spawn(first)

    async def start(self, plane: ControlPlane) -> None:
        self._visitors = Gateway(plane, self._agent_port.token, self._is_visitor, lambda *_: False)
        await super().start(plane)
        await self._visitors.listen(self._agent_port.listener.dup(), PING_SECONDS)
        self._hosting = asyncio.create_task(self._host())

    async def stop(self) -> None:
        if self._hosting:
            self._hosting.cancel()
            await asyncio.wait([self._hosting])
        await self._visitors.close()
        if self._may_leave_tasks():
            await self._end_supervision()
            await self._gateway.close()
        else:
            await super().stop()

    def _address_of(self, agent_id: UUID, pid: int | None = None) -> Address:
        if self._listener:
            return super()._address_of(agent_id, pid)
        return Address("", "", agent_id, pid, stands_by_for=os.getpid())

    def _predecessors(self) -> set[UUID]:
        return set(self._previous)

    def _new_agent_id(self) -> UUID:
        return UUID(fields=(*uuid4().fields[:5], _this_machine()))

    def _is_visitor(self, agent_id: UUID) -> bool:
        return not (self._agent and self._agent.id == agent_id)

    async def _host(self) -> None:
        last_seen: dict[UUID, float] = {}
        while True:
            now, connected = time.monotonic(), self._visitors.connected
            known = filter(self._is_visitor, self._plane.known_agents())
            last_seen = {id: now if id in connected else last_seen.get(id, now) for id in known}
            for agent_id, seen in last_seen.items():
                if agent_id in connected and not self._plane.is_busy(agent_id):
                    await self._visitors.dismiss(agent_id)
                    self._plane.lost(agent_id, "Its replica no longer leads.")
                elif agent_id not in connected and (reason := await self._why_dead(agent_id, seen)):
                    log.warning("The agent of a former leader is given up. %s", reason)
                    await asyncio.to_thread(strays.kill_marked, mark_of(agent_id))
                    await self._visitors.dismiss(agent_id)
                    self._plane.lost(agent_id, reason)
            await asyncio.sleep(_LOOK_SECONDS if last_seen else 4 * _LOOK_SECONDS)

    async def _why_dead(self, agent_id: UUID, last_seen: float) -> str | None:
        """One on this machine can be looked for. Of any other, only its lease tells."""
        if time.monotonic() - last_seen > self._patience:
            return "It was cut off from the server for longer than its lease."
        if agent_id.node == _this_machine() and not await asyncio.to_thread(_is_running, agent_id):
            return "It died with the replica that had started it."
        return None


@cache
def _this_machine() -> int:
    """The same for just those processes that can see and signal one another."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        facts = f"{boot} {Path('/proc/self/ns/pid').readlink()} {os.getuid()}"
    except OSError:
        facts = f"{socket.gethostname()} {psutil.boot_time()} {os.getuid()}"
    return int.from_bytes(hashlib.sha256(facts.encode()).digest()[:6])


def _is_running(agent_id: UUID) -> bool:
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if str(agent_id) in psutil.Process(pid).cmdline():
                return True
    return False
