"""What a cluster, a target, a project and a task each ask of pods, and how those add up."""

from functools import reduce
from typing import Annotated, Any, Self

from msgspec import Meta, field, structs

from dexaflow.model.errors import UserError
from dexaflow.model.overrides import Quantity, Section

AGENT = "agent"
"""The container that runs tasks."""
AS_WRITTEN = "as_written"
"""Marks a value of a YAML file that is for another program, so YAML's own types count."""

Json = dict[str, Any]
_Count = Annotated[int, Meta(ge=1)]

_MERGED_BY_NAME = ("containers", "initContainers")
_REPLACED_BY = {"env": "name", "volumes": "name", "volumeMounts": "mountPath"}
_APPENDED = ("envFrom", "hostAliases", "imagePullSecrets", "ports", "tolerations")
_OUR_FIELDS = ("image", "command", "args")


class Workers(Section, frozen=True):
    """The pods that run tasks on Kubernetes. The chart's values fill in what is not given."""

    slots: Annotated[_Count | None, Meta(description="Tasks at once in a warm pod.")] = None
    memory: Annotated[Quantity | None, Meta(description="Of a warm pod, for all its tasks.")] = None
    min_idle_workers: Annotated[_Count | None, Meta(description="Warm pods that stay.")] = None
    max_workers: Annotated[_Count | None, Meta(description="The most warm pods.")] = None
    pod_template: Annotated[
        Json, Meta(description="A pod's metadata and spec.", extra={AS_WRITTEN: True})
    ] = field(default_factory=dict)

    def over(self, under: Self) -> Self:
        given = {name: value for name, value in structs.asdict(self).items() if value}
        given["pod_template"] = layered(under.pod_template, self.pod_template)
        return structs.replace(under, **given)


def layered(*templates: Json) -> Json:
    """Later ones win. Whatever their shape, since it is for Kubernetes to judge the result."""
    return reduce(lambda under, over: _merged("", under, over), templates, {})


def for_agent(**fields: Any) -> Json:
    """A template that sets fields of the container that runs tasks."""
    return {"spec": {"containers": [{"name": AGENT, **fields}]}}


def check_template(template: Json) -> None:
    """Refuses what would otherwise be overruled in silence."""
    metadata, spec = template.get("metadata", {}), template.get("spec", {})
    if unknown := sorted(template.keys() - {"apiVersion", "kind", "metadata", "spec"}):
        raise UserError(f"A pod template has metadata and spec, and no {unknown[0]!r}.")
    if not (isinstance(metadata, dict) and isinstance(spec, dict)):
        raise UserError("A pod template's metadata and spec must be mappings.")
    if "namespace" in metadata:
        raise UserError("A pod template cannot set the namespace: pods run in the server's.")
    containers = spec.get("containers", [])
    if not _are_keyed(containers, "name"):
        raise UserError("A pod template's containers must be a list, and each needs a name.")
    for container in containers:
        for name in _OUR_FIELDS if container["name"] == AGENT else ():
            if name in container:
                raise UserError(
                    f"A pod template cannot set the {name} of the container that runs tasks: "
                    "they run in their project's image. Set base_image in dexaflow.yaml instead."
                )


def _merged(name: str, under: Any, over: Any) -> Any:
    # Half of one container's amounts with half of another's may ask for more than their limit.
    if isinstance(under, dict) and isinstance(over, dict) and name != "resources":
        return under | {key: _merged(key, under.get(key), value) for key, value in over.items()}
    if not (isinstance(under, list) and isinstance(over, list)):
        return over
    if name in _APPENDED:
        return under + [item for item in over if item not in under]
    key = "name" if name in _MERGED_BY_NAME else _REPLACED_BY.get(name)
    if not (key and _are_keyed(under + over, key)):
        return over
    old, new = ({item[key]: item for item in items} for items in (under, over))
    return list((_merged("", old, new) if name in _MERGED_BY_NAME else old | new).values())


def _are_keyed(items: Any, key: str) -> bool:
    return isinstance(items, list) and all(
        isinstance(item, dict) and isinstance(item.get(key), str) for item in items
    )
