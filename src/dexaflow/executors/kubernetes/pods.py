"""An agent's pod, and what its status means."""

import time
from dataclasses import dataclass, field
from uuid import UUID

from msgspec import DecodeError, json

from dexaflow.model.codebase import AgentKind
from dexaflow.model.pod_templates import AGENT, Json

SERVER_LABEL = "dexaflow/server"
_AGENT, _KIND, _RECIPE = "dexaflow/agent", "dexaflow/agent-kind", "dexaflow/recipe"
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")


@dataclass(eq=False)
class Pod:
    agent_id: UUID
    name: str = ""
    agent_kind: AgentKind = field(default=AgentKind(""))
    recipe: str = ""
    is_inherited: bool = True
    """Whether an earlier leader created it."""
    has_connected: bool = False
    heard_at: float = field(default_factory=time.monotonic)
    """Or when it became known, if its agent has not connected since."""
    busy_at: float = field(default_factory=time.monotonic)
    obstacle: str | None = None
    """What keeps it from starting."""
    broken_at: float | None = None
    """Since when that is an error, and no mere wait for a node."""
    end: str | None = None
    """Set once its node has said that none of its processes is left."""
    ran_out_of_memory: bool = False
    is_leaving: bool = False
    is_gone: bool = False
    delete_at: float | None = None
    """Set once it has been given up."""

    @property
    def annotations(self) -> dict[str, str]:
        """What the next leader needs in order to adopt it."""
        agent_kind = json.encode(self.agent_kind).decode()
        return {_AGENT: str(self.agent_id), _KIND: agent_kind, _RECIPE: self.recipe}

    def note_connection(self) -> None:
        """The time that it took to start does not count as idle."""
        if not self.has_connected:
            self.has_connected, self.busy_at = True, time.monotonic()

    def observe(self, manifest: Json) -> None:
        metadata, status = manifest["metadata"], manifest.get("status", {})
        notes = metadata["annotations"]
        self.name, self.recipe = metadata["name"], notes[_RECIPE]
        self.agent_kind = json.decode(notes[_KIND], type=AgentKind)
        self.is_gone, self.is_leaving = False, "deletionTimestamp" in metadata
        conditions = {it["type"]: it for it in status.get("conditions", ())}
        containers = [
            *status.get("initContainerStatuses", ()),
            *status.get("containerStatuses", ()),
        ]
        waits = (it["state"]["waiting"] for it in containers if "waiting" in it["state"])
        error = next((it for it in waits if it.get("reason") not in _ON_ITS_WAY), None)
        placing = conditions.get("PodScheduled", {})
        self.obstacle = told(error or placing) or None
        self.broken_at = (self.broken_at or time.monotonic()) if error else None

        # A sidecar may keep the pod running after its agent has ended.
        exits = {it["name"]: it["state"].get("terminated") for it in containers}
        exit = exits.get(AGENT)
        # The control plane also fails the pods of a node that it has lost, which may still run.
        disruption = conditions.get("DisruptionTarget", {})
        is_presumed = disruption.get("reason") == "DeletionByPodGC"
        if exit or (status.get("phase") == "Failed" and not is_presumed):
            cause = told(status) or told(disruption) or (self.is_leaving and "It was deleted")
            last: Json = exit or next(filter(None, reversed(exits.values())), {})
            self.end = cause or f"{told(last)}, with exit code {last.get('exitCode')}"
            self.ran_out_of_memory = last.get("reason") == "OOMKilled"


def agent_of(manifest: Json) -> UUID | None:
    """None for a pod that has our label and is none of ours."""
    notes = manifest["metadata"].get("annotations", {})
    try:
        json.decode(notes[_KIND], type=AgentKind)
        return UUID(notes[_AGENT]) if _RECIPE in notes else None
    except (KeyError, ValueError, DecodeError):
        return None


def told(status: Json) -> str:
    return ": ".join(status[key].strip(" .\n") for key in ("reason", "message") if status.get(key))
