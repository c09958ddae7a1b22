"""The pod that a task asks for: `tasks.<id>` beats the Dag file, which beats `defaults`."""

from pathlib import Path
from typing import Any

import yaml
from msgspec import json, to_builtins

from dexaflow.model.errors import UserError
from dexaflow.model.overrides import Overrides, PodShape, TaskDefaults
from dexaflow.model.pod_templates import AGENT, Json, check_template, for_agent, layered


def pod_of(task: Any, overrides: Overrides) -> PodShape | None:
    """None for a task that warm pods can run."""
    if overrides.dag_id not in (None, task.dag_id):
        overrides = Overrides()
    own = overrides.tasks.get(task.task_id, TaskDefaults())
    defaults = TaskDefaults(
        resources=overrides.defaults.resources,
        node_selector=None if own.node_selector else overrides.defaults.node_selector,
    )
    try:
        template = layered(_from_yaml(defaults), *_from_dag_file(task), _from_yaml(own))
    except UserError as error:
        raise UserError(f"Task {task.task_id!r} cannot have its pod. {error}") from None
    return PodShape(json.encode(template, order="sorted").decode()) if template else None


def _from_yaml(values: TaskDefaults) -> Json:
    amounts = {
        kind: {name.replace("_", "-"): amount for name, amount in quantities.items()}
        for kind, quantities in (to_builtins(values.resources) or {}).items()
    }
    return layered(
        for_agent(resources=amounts) if amounts else {},
        {"spec": {"nodeSelector": values.node_selector}} if values.node_selector else {},
    )


def _from_dag_file(task: Any) -> list[Json]:
    config = task.executor_config or {}
    if "KubernetesExecutor" in config:
        raise UserError("executor_config['KubernetesExecutor'] is Airflow 1's. Use pod_override.")
    templates = [_from_resources(task.resources)] if task.resources else []
    if file := config.get("pod_template_file"):
        templates.append(_from_file(Path(file)))
    if override := config.get("pod_override"):
        templates.append(_with_agent(_plain(override), dropped=()))
    for template in templates:
        check_template(template)
    return templates


def _from_resources(resources: Any) -> Json:
    requests = {
        "cpu": str(resources.cpus.qty),
        "memory": f"{resources.ram.qty}M",
        "ephemeral-storage": f"{resources.disk.qty}M",
    }
    limits = {"limits": {"nvidia.com/gpu": resources.gpus.qty}} if resources.gpus.qty else {}
    return for_agent(resources={"requests": requests} | limits)


def _from_file(file: Path) -> Json:
    """Airflow requires an image there, and then puts its own in its place."""
    try:
        template = to_builtins(yaml.safe_load(file.read_bytes()))
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"Its pod_template_file cannot be read: {error}") from None
    if not isinstance(template, dict):
        raise UserError(f"Its pod_template_file {file} holds no pod.")
    return _with_agent(template, dropped=("image", "command", "args"))


def _plain(pod: Any) -> Json:
    if isinstance(pod, dict):
        return pod
    if type(pod).__name__ != "V1Pod":
        raise UserError(f"Its pod_override must be a V1Pod, not {type(pod).__name__}.")
    from kubernetes.client import ApiClient  # type: ignore[import-not-found,unused-ignore]

    return dict(ApiClient().sanitize_for_serialization(pod))


def _with_agent(template: Json, dropped: tuple[str, ...]) -> Json:
    """As on Airflow, the first container runs the task, whatever its name."""
    match template:
        case {"spec": {"containers": [dict(first), *others]} as spec}:
            agent = {key: first[key] for key in first if key not in dropped} | {"name": AGENT}
            return template | {"spec": spec | {"containers": [agent, *others]}}
    return template
