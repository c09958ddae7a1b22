import asyncio
import socket
import time
from uuid import uuid4

from dexaflow.executors import replica
from dexaflow.executors.replica import AgentPort, ReplicaExecutor


class Plane:
    """It knows of one agent, which some other machine started and which never calls."""

    def __init__(self):
        self.absent = uuid4()
        self.given_up = asyncio.get_running_loop().create_future()

    def known_agents(self):
        return [] if self.given_up.done() else [self.absent]

    def lost(self, agent_id, reason):
        self.given_up.set_result((agent_id, reason))

    def connected(self, *_):
        pass

    disconnected = received = connected


async def test_an_agent_on_another_machine_is_given_up_only_after_its_lease(tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "MARGIN_SECONDS", 0.5)
    plane, began = Plane(), time.monotonic()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        executor = ReplicaExecutor(
            tmp_path,
            1,
            lease=1,
            agent_port=AgentPort(listener=listener, token="token"),
            successors_file=tmp_path / "successors.json",
            may_leave_tasks=lambda: False,
        )
        await executor.start(plane)
        try:
            agent_id, reason = await plane.given_up
            waited = time.monotonic() - began
        finally:
            await executor.stop()
    assert (agent_id, "lease" in reason) == (plane.absent, True)
    assert waited > 1.5
