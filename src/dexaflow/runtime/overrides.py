"""Lays a project's YAML over its Dags: `tasks.<id>` beats the Dag file, which beats `defaults`."""

from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import Any

from dexaflow.model.overrides import Alert, Overrides, TaskDefaults
from dexaflow.runtime import sdk_patches


def applying_defaults(overrides: Overrides) -> AbstractContextManager[None]:
    """For the time of the import: only then can it be told what the file leaves unsaid."""
    defaults = _arguments(overrides.defaults)
    if overrides.owner:
        defaults["owner"] = overrides.owner
    if not defaults:
        return nullcontext()
    return sdk_patches.default_args_beneath(
        lambda dag: defaults if dag is None or _concern(overrides, dag.dag_id) else {}
    )


def apply_overrides(overrides: Overrides, dag: Any) -> list[str]:
    """Gives warnings."""
    if not _concern(overrides, dag.dag_id):
        return []
    dag.description = dag.description or overrides.description
    dag.tags = {*dag.tags, *overrides.tags}
    for task_id, values in overrides.tasks.items():
        if task := dag.task_dict.get(task_id):
            for name, value in _arguments(values).items():
                setattr(task, name, value)
    # Without a `dag_id` they may be meant for another Dag of the project.
    unknown = overrides.tasks.keys() - dag.task_dict.keys() if overrides.dag_id else ()
    return [
        f"dexaflow.yaml has overrides for the task {task_id!r}, which this Dag does not have."
        for task_id in sorted(unknown)
    ]


def environ_of(overrides: Overrides, dag_id: str, task_id: str) -> dict[str, str]:
    values = overrides.tasks.get(task_id)
    return values.env if values and _concern(overrides, dag_id) else {}


def alerts_of(overrides: Overrides, dag_id: str) -> tuple[Alert, ...]:
    return overrides.alerts.on_failure if _concern(overrides, dag_id) else ()


def _concern(overrides: Overrides, dag_id: str) -> bool:
    return overrides.dag_id in (None, dag_id)


def _arguments(values: TaskDefaults) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if values.retries is not None:
        arguments["retries"] = values.retries
    if values.retry_delay_seconds is not None:
        arguments["retry_delay"] = timedelta(seconds=values.retry_delay_seconds)
    if values.execution_timeout_seconds is not None:
        arguments["execution_timeout"] = timedelta(seconds=values.execution_timeout_seconds)
    return arguments
