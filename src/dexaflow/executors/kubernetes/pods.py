"""The manifest of an agent's pod, and what a pod's status means."""

import hashlib
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from msgspec import json, to_builtins

from dexaflow.executors.kubernetes.options import Options
from dexaflow.model import image
from dexaflow.model.codebase import Berth
from dexaflow.model.overrides import Resources

SERVER_LABEL = "dexaflow/server"
_AGENT, _BERTH, _RECIPE = "dexaflow/agent", "dexaflow/berth", "dexaflow/recipe"
_CONTAINER = "agent"
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")

Json = dict[str, Any]


@dataclass(eq=False)
class Pod:
    agent_id: UUID
    name: str = ""
    berth: Berth = field(default=Berth(""))
    recipe: str = ""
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
    is_leaving: bool = False
    is_gone: bool = False
    delete_at: float | None = None
    """Set once it has been given up."""

    def observe(self, manifest: Json) -> None:
        metadata, status = manifest["metadata"], manifest.get("status", {})
        notes = metadata["annotations"]
        self.name, self.recipe = metadata["name"], notes[_RECIPE]
        self.berth = json.decode(notes[_BERTH], type=Berth)
        self.is_gone, self.is_leaving = False, "deletionTimestamp" in metadata
        conditions = {it["type"]: it for it in status.get("conditions", ())}
        containers = [
            *status.get("initContainerStatuses", ()),
            *status.get("containerStatuses", ()),
        ]
        waits = (it["state"]["waiting"] for it in containers if "waiting" in it["state"])
        error = next((it for it in waits if it.get("reason") not in _ON_ITS_WAY), None)
        placing = conditions.get("PodScheduled", {})
        self.obstacle = _told(error or placing) or None
        self.broken_at = (self.broken_at or time.monotonic()) if error else None

        # A sidecar may keep the pod running after its agent has ended.
        exits = {it["name"]: it["state"].get("terminated") for it in containers}
        exit = exits.get(_CONTAINER)
        # The control plane also fails the pods of a node that it has lost, which may still run.
        disruption = conditions.get("DisruptionTarget", {})
        is_presumed = disruption.get("reason") == "DeletionByPodGC"
        if exit or (status.get("phase") == "Failed" and not is_presumed):
            cause = _told(status) or _told(disruption) or (self.is_leaving and "It was deleted")
            last: Json = exit or next(filter(None, reversed(exits.values())), {})
            self.end = cause or f"{_told(last)}, with exit code {last.get('exitCode')}"


def agent_of(manifest: Json) -> UUID | None:
    """None for a pod that has our label and is none of ours."""
    notes = manifest["metadata"].get("annotations", {})
    return UUID(notes[_AGENT]) if {_AGENT, _BERTH, _RECIPE} <= notes.keys() else None


def recipe_of(options: Options, lease: float) -> str:
    """Pods that were made by another are replaced, once they are idle."""
    facts = [options.agent_url, options.slots, options.pod_template, lease]
    return hashlib.sha256(json.encode(facts, order="sorted")).hexdigest()[:16]


def slots_of(berth: Berth, options: Options) -> int:
    return 1 if berth.pod else options.slots


def manifest_of(pod: Pod, image_name: str, token: str, options: Options, lease: float) -> Json:
    """The template, over safe defaults and under what an agent cannot do without."""
    metadata, spec = (options.pod_template.get(part) or {} for part in ("metadata", "spec"))
    containers = {it.get("name"): it for it in spec.get("containers", ())}
    given = containers.pop(_CONTAINER, {})
    if shape := pod.berth.pod:
        spec = spec | {"nodeSelector": spec.get("nodeSelector", {}) | dict(shape.node_selector)}
        given = given | ({"resources": _amounts(shape.resources)} if shape.resources else {})
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    agent = given | {
        "name": _CONTAINER,
        "image": image_name,
        "command": [str(image.PYTHON), "-P", "-m", "dexaflow.runtime.agent.in_pod"],
        "args": [
            *("--id", str(pod.agent_id), "--url", options.agent_url),
            *("--slots", str(slots_of(pod.berth, options)), "--lease", str(lease)),
            *("--shape", json.encode(shape).decode()),
        ],
        "env": [*given.get("env", ()), {"name": "DEXAFLOW_AGENT_TOKEN", "value": token}],
        "securityContext": confined | given.get("securityContext", {}),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    notes = {
        _AGENT: str(pod.agent_id),
        _BERTH: json.encode(pod.berth).decode(),
        _RECIPE: pod.recipe,
    }
    unprivileged = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": pod.name,
            "labels": metadata.get("labels", {}) | {SERVER_LABEL: options.name},
            "annotations": metadata.get("annotations", {}) | notes,
        },
        "spec": {
            "automountServiceAccountToken": "serviceAccountName" in spec,
            "enableServiceLinks": False,
            **spec,
            "securityContext": unprivileged | spec.get("securityContext", {}),
            "restartPolicy": "Never",
            "containers": [agent, *containers.values()],
        },
    }


def _amounts(resources: Resources) -> Json:
    return {
        kind: {name.replace("_", "-"): amount for name, amount in amounts.items() if amount}
        for kind, amounts in to_builtins(resources).items()
    }


def _told(status: Json) -> str:
    return ": ".join(status[key].strip(" .\n") for key in ("reason", "message") if status.get(key))
