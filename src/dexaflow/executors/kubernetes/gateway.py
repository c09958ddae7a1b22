"""The gateway for pods. Each has a token that is good for its own agent and codebase only."""

import hmac
from collections.abc import Mapping
from uuid import UUID

from msgspec import json, structs
from websockets.asyncio.server import ServerConnection

from dexaflow.executors.gateway import Gateway
from dexaflow.executors.kubernetes.pods import Pod
from dexaflow.executors.plane import ControlPlane
from dexaflow.model.protocol import Hello


class PodGateway(Gateway):
    """Any leader can check a token, since it derives from the servers' key."""

    def __init__(
        self, plane: ControlPlane, key: str, pods: Mapping[UUID, Pod], recipe: str
    ) -> None:
        super().__init__(plane, key, self._is_wanted, self._is_its_own)
        self._key = key.encode()
        self._pods = pods
        self._recipe = recipe
        self._codebases: dict[UUID, str] = {}
        """As each agent's token has proved it. A pod's annotations can be changed later."""

    def token_of(self, pod: Pod) -> str:
        proof = hmac.digest(self._key, json.encode([pod.agent_id, pod.agent_kind]), "sha256")
        return f"{pod.agent_id}.{proof.hex()}"

    def forget(self, agent_id: UUID) -> None:
        self.greeted.discard(agent_id)
        self._codebases.pop(agent_id, None)

    def _admits(self, token: str, agent_id: UUID | None = None) -> bool:
        try:
            pod = self._pods[agent_id or UUID(token.partition(".")[0])]
        except (KeyError, ValueError):
            return False
        if not hmac.compare_digest(token.encode(errors="replace"), self.token_of(pod).encode()):
            return False
        # A pod from before an upgrade ends what it has begun, and is given nothing more.
        if pod.recipe == self._recipe:
            self._codebases[pod.agent_id] = pod.agent_kind.codebase
        return True

    async def _relay(self, hello: Hello, connection: ServerConnection) -> None:
        shape = self._pods[hello.agent_id].agent_kind.pod
        await super()._relay(structs.replace(hello, pod=shape), connection)

    def _is_wanted(self, agent_id: UUID) -> bool:
        return self._pods[agent_id].delete_at is None

    def _is_its_own(self, agent_id: UUID, codebase: str) -> bool:
        return self._codebases.get(agent_id) == codebase
