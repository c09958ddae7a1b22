"""Runs one agent on this machine, and replaces it when it dies.

The agent holds a lock on a file for as long as it lives. So its death is known at once, even to
a control plane that has restarted and is not its parent, and a reused pid misleads nobody.
"""

import asyncio
import fcntl
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID, uuid4

from msgspec import msgpack

from dexaflow.executors.gateway import Gateway
from dexaflow.executors.plane import ControlPlane
from dexaflow.runtime import strays
from dexaflow.runtime.agent.address import Address, HeadStart
from dexaflow.runtime.orders import MARK, mark_of

LEASE_SECONDS = 120.0
_STOP_SECONDS = 6.0
_ADOPTION_SECONDS = 10.0
_SHORTEST_LIFE = 1.0
_LARGEST_AGENT_LOG = 10 * 1024 * 1024

_log = logging.getLogger(__name__)


@dataclass
class _Agent:
    id: UUID
    pid: int
    death: asyncio.Future[None]
    process: subprocess.Popen[bytes] | None = None
    """None if it was adopted."""

    def signal(self, number: signal.Signals) -> None:
        if not self.death.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class LocalExecutor:
    def __init__(
        self,
        state_dir: Path,
        slots: int,
        *,
        outlives_control_plane: bool,
        fork: bool = True,
        lease: float = LEASE_SECONDS,
    ) -> None:
        """Without `fork`, and on any system but Linux, each task gets a spawned interpreter."""
        self._state_dir = state_dir.absolute()
        self._address_file = self._state_dir / "agent.json"
        self._options = ["--slots", str(slots), "--lease", str(lease)]
        self._options += [] if outlives_control_plane else ["--tethered"]
        self._options += [] if fork else ["--no-fork"]
        self._token = secrets.token_urlsafe(32)
        self._listener: socket.socket | None = None
        self._agent: _Agent | None = None
        self._supervision: asyncio.Task[None] | None = None

    @contextmanager
    def head_start(self, first: HeadStart | None) -> Iterator[None]:
        """Let the agent import Airflow while the caller imports the control plane."""
        self._find_or_spawn(first)
        try:
            yield
        finally:
            if not self._supervision and self._agent and self._agent.process:
                strays.kill_marked(mark_of(self._agent.id))

    async def start(self, plane: ControlPlane) -> None:
        listener = self._listener or self._find_or_spawn(None)
        self._plane = plane
        self._gateway = Gateway(plane, self._token, self._expects)
        assert self._agent
        for agent_id in self._predecessors() - {self._agent.id}:
            await self._bury(agent_id, "Its agent ended while Dexaflow was not running.")
        await self._gateway.listen(listener)
        if not self._agent.process:
            loop = asyncio.get_running_loop()
            loop.call_later(_ADOPTION_SECONDS, self._give_up_if_silent, self._agent)
        self._supervision = asyncio.create_task(self._supervise())

    async def stop(self) -> None:
        await self._end_supervision()
        if agent := self._agent:
            agent.signal(signal.SIGTERM)
            await asyncio.wait([agent.death], timeout=_STOP_SECONDS)
            agent.signal(signal.SIGKILL)
            await self._clear_away(agent, "Dexaflow was shut down.")
            self._address_file.unlink(missing_ok=True)
        await self._gateway.close()

    def _predecessors(self) -> set[UUID]:
        """The agents that are dead, unless they have been adopted."""
        return {*self._plane.known_agents(), *self._previous}

    def _new_agent_id(self) -> UUID:
        return uuid4()

    async def _end_supervision(self) -> None:
        if self._supervision:
            self._supervision.cancel()
            await asyncio.wait([self._supervision])

    def _find_or_spawn(self, first: HeadStart | None) -> socket.socket:
        """The agent's connection waits at this socket until the gateway takes it."""
        self._state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}"
        previous = Address.read(self._address_file)
        self._previous = [previous.agent_id] if previous else []
        self._agent = (previous and self._adopt(previous)) or self._spawn(first)
        return self._listener

    def _expects(self, agent_id: UUID) -> bool:
        return bool(self._agent and self._agent.id == agent_id and not self._agent.death.done())

    async def _supervise(self) -> None:
        while True:
            began = time.monotonic()
            if agent := self._agent:
                await asyncio.shield(agent.death)
                _log.warning("The agent has died, and is replaced. See %s.", self._log_file)
                await self._clear_away(agent, "The agent that ran it died.")
            await asyncio.sleep(_SHORTEST_LIFE - (time.monotonic() - began))
            try:
                self._agent = self._spawn()
            except OSError as error:
                _log.error("No agent could be started: %s", error)

    async def _clear_away(self, agent: _Agent, reason: str) -> None:
        await asyncio.shield(agent.death)
        await self._gateway.see_off(agent.id)
        await self._bury(agent.id, reason)
        if agent.process:
            agent.process.communicate()
        self._agent = None

    async def _bury(self, agent_id: UUID, reason: str) -> None:
        await asyncio.to_thread(strays.kill_marked, mark_of(agent_id))
        self._lock_file(agent_id).unlink(missing_ok=True)
        if agent_id in self._plane.known_agents():
            self._plane.lost(agent_id, reason)

    def _spawn(self, first: HeadStart | None = None) -> _Agent:
        agent_id = self._new_agent_id()
        self._address_of(agent_id).write(self._address_file)
        if self._log_file.exists() and self._log_file.stat().st_size > _LARGEST_AGENT_LOG:
            self._log_file.unlink()
        command = [sys.executable, "-P", "-m", "dexaflow.runtime.agent", *self._options]
        message = msgpack.encode(first)
        command += ["--head-start", str(len(message))]
        with self._lock_file(agent_id).open("w") as lock, self._log_file.open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = subprocess.Popen(
                [*command, "--id", str(agent_id), "--address", self._address_file],
                stdin=subprocess.PIPE,
                # The lock is its standard output, which none of its workers inherits.
                stdout=lock,
                stderr=log,
                cwd="/",
                env=os.environ | {MARK: mark_of(agent_id)},
                start_new_session=True,
            )
        self._address_of(agent_id, process.pid).write(self._address_file)
        assert process.stdin
        with suppress(BrokenPipeError):  # Its death is noticed as any other.
            os.write(process.stdin.fileno(), message)
        return _Agent(agent_id, process.pid, self._watch(agent_id), process)

    def _adopt(self, previous: Address) -> _Agent | None:
        if previous.pid is None or not self._is_alive(previous.agent_id):
            return None
        self._address_of(previous.agent_id, previous.pid).write(self._address_file)
        return _Agent(previous.agent_id, previous.pid, self._watch(previous.agent_id))

    def _is_alive(self, agent_id: UUID) -> bool:
        try:
            with suppress(FileNotFoundError), self._lock_file(agent_id).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def _address_of(self, agent_id: UUID, pid: int | None = None) -> Address:
        return Address(self._url, self._token, agent_id, pid)

    def _give_up_if_silent(self, agent: _Agent) -> None:
        """It may be frozen, or be of a version whose protocol is not ours."""
        if agent.id not in self._gateway.greeted:
            agent.signal(signal.SIGKILL)

    def _watch(self, agent_id: UUID) -> asyncio.Future[None]:
        loop = asyncio.get_running_loop()
        death = loop.create_future()
        lock = self._lock_file(agent_id).open()

        def wait() -> None:
            with lock, suppress(RuntimeError):  # The loop may have closed first.
                fcntl.flock(lock, fcntl.LOCK_SH)
                loop.call_soon_threadsafe(death.set_result, None)

        threading.Thread(target=wait, name="agent-watch", daemon=True).start()
        return death

    def _lock_file(self, agent_id: UUID) -> Path:
        return self._state_dir / f"agent-{agent_id}.lock"

    @property
    def _log_file(self) -> Path:
        return self._state_dir / "agent.log"
