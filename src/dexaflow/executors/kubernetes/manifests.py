"""The manifest of an agent's pod."""

import hashlib
from collections.abc import Iterator
from importlib import metadata
from typing import Any

from msgspec import json

from dexaflow.executors.kubernetes.options import Options
from dexaflow.executors.kubernetes.pods import SERVER_LABEL, Pod
from dexaflow.executors.plane import Demand
from dexaflow.model import image
from dexaflow.model.errors import UserError
from dexaflow.model.pod_templates import AGENT, Json, check_template, for_agent, layered

_RUNTIME = "dexaflow-runtime"
_CONFINED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_DEFAULTS = layered(
    for_agent(securityContext=_CONFINED),
    {"spec": {"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}}},
    {"spec": {"enableServiceLinks": False}},
)


class Manifests:
    def __init__(self, options: Options, lease: float) -> None:
        self._options = options
        self._lease = lease
        self._sdk = metadata.version("apache-airflow-task-sdk")
        facts = [options.image, options.agent_url, options.slots, options.pod_template, lease]
        self.recipe = hashlib.sha256(json.encode(facts, order="sorted")).hexdigest()[:16]
        """Pods that were made by another get no more work, and are replaced."""

    def slots_for(self, demand: Demand) -> int:
        return 1 if demand.agent_kind.pod else self._options.slots_for(demand.workers)

    def of(self, pod: Pod, demand: Demand, token: str) -> Json:
        """The templates, over safe defaults and under what an agent cannot do without."""
        asked, shape = demand.workers.pod_template, demand.agent_kind.pod
        if shape:
            asked = layered(asked, json.decode(shape.template))
        check_template(asked)
        self._check_withheld(asked)
        template = layered(_DEFAULTS, self._options.pod_template, asked)
        if demand.workers.memory and not shape:
            template = layered(template, _memory(demand.workers.memory, template))
        manifest = layered(
            {"spec": {"automountServiceAccountToken": "serviceAccountName" in template["spec"]}},
            template,
            self._runtime(template),
            self._agent(pod, demand, token),
        )
        return manifest | {"apiVersion": "v1", "kind": "Pod"}

    def _check_withheld(self, template: Json) -> None:
        withheld = self._options.withheld
        kept = {
            "secret": withheld.secret,
            "service account": withheld.service_account,
            "volume claim": withheld.claim,
        }
        for kind, name in _references(template):
            if name and kept[kind] == name:
                raise UserError(
                    f"The {kind} {name!r} is the server's own, and no task's pod may have it. "
                    "Make another for the tasks."
                )

    def _runtime(self, template: Json) -> Json:
        """The server's Dexaflow hides the image's, so that an upgrade needs no new image."""
        copy = f"import shutil; shutil.copytree('{image.RUNTIME}/dexaflow', '/mnt/dexaflow')"
        copier = {
            "name": _RUNTIME,
            "image": self._options.image,
            "command": [str(image.PYTHON), "-I", "-S", "-c", copy],
            # A pod counts as the larger of this and its containers, and a quota may want both.
            "resources": _resources_in(template),
            "securityContext": _CONFINED | {"runAsNonRoot": True},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [{"name": _RUNTIME, "mountPath": "/mnt"}],
        }
        return layered(
            {"spec": {"initContainers": [copier], "volumes": [{"name": _RUNTIME, "emptyDir": {}}]}},
            for_agent(volumeMounts=[{"name": _RUNTIME, "mountPath": str(image.RUNTIME)}]),
        )

    def _agent(self, pod: Pod, demand: Demand, token: str) -> Json:
        labels = {SERVER_LABEL: self._options.name}
        return layered(
            {"metadata": {"name": pod.name, "labels": labels, "annotations": pod.annotations}},
            {"spec": {"restartPolicy": "Never"}},
            for_agent(
                image=demand.image,
                command=[str(image.PYTHON), "-P", "-m", "dexaflow.runtime.agent.in_pod"],
                args=[
                    *("--id", str(pod.agent_id), "--url", self._options.agent_url),
                    *("--slots", str(self.slots_for(demand)), "--lease", str(self._lease)),
                    *("--sdk", self._sdk),
                ],
                env=[{"name": "DEXAFLOW_AGENT_TOKEN", "value": token}],
                securityContext={"runAsNonRoot": True},
                terminationMessagePolicy="FallbackToLogsOnError",
            ),
        )


def _memory(amount: str, template: Json) -> Json:
    both = {"requests": {"memory": amount}, "limits": {"memory": amount}}
    return for_agent(resources=layered(_resources_in(template), both))


def _resources_in(template: Json) -> Json:
    agent = next(it for it in template["spec"]["containers"] if it["name"] == AGENT)
    return agent.get("resources") or {}


def _references(part: Any) -> Iterator[tuple[str, Any]]:
    """The secrets, service accounts and volume claims that it names, at any depth."""
    if isinstance(part, list):
        for item in part:
            yield from _references(item)
    for key, value in part.items() if isinstance(part, dict) else ():
        if key == "secretName":
            yield "secret", value
        elif key in ("secret", "secretRef", "secretKeyRef") and isinstance(value, dict):
            yield "secret", value.get("name")
        elif key in ("serviceAccountName", "serviceAccount"):
            yield "service account", value
        elif key == "claimName":
            yield "volume claim", value
        yield from _references(value)
