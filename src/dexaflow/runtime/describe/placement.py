"""A task's pool, queue and priority, after the users' code that may change them.

Airflow runs that code in its scheduler, for each task instance. Ours never runs users' code, so
it runs here, once for each task, on a stand-in for the first instance.
"""

from types import SimpleNamespace
from typing import Any

from airflow import settings
from airflow.sdk._shared.module_loading import import_string
from msgspec import structs

from dexaflow.model.errors import UserError
from dexaflow.model.spec import TaskSpec
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.describe.values import plain, text, word

_BUILT_IN_RULES = ("downstream", "upstream", "absolute")


def describe_placement(task: Any, spec: TaskSpec) -> TaskSpec:
    instance = SimpleNamespace(
        task=task,
        dag_id=task.dag_id,
        task_id=task.task_id,
        run_id=None,
        try_number=0,
        map_index=-1,
        max_tries=spec.retries,
        state=None,
        operator=spec.operator_class,
        pool=task.pool,
        pool_slots=task.pool_slots,
        queue=task.queue,
        priority_weight=task.priority_weight,
        executor=task.executor,
        executor_config=task.executor_config,
    )
    rule = _weigh(task, instance)
    declared_weight = instance.priority_weight
    if not getattr(settings.task_instance_mutation_hook, "is_noop", False):
        settings.task_instance_mutation_hook(instance)
    return structs.replace(
        spec,
        pool=word(instance.pool),
        pool_slots=int(instance.pool_slots),
        queue=word(instance.queue),
        priority_weight=int(instance.priority_weight),
        weight_rule=rule if instance.priority_weight == declared_weight else "absolute",
        executor=text(instance.executor),
    )


def _weigh(task: Any, instance: SimpleNamespace) -> str:
    """Gives the name of the rule. A user's strategy also sets the instance's weight."""
    rule = task.weight_rule or "absolute"
    name = word(plain(rule)) if isinstance(rule, str) else _name(type(rule))
    if name in _BUILT_IN_RULES:
        return name
    if isinstance(rule, str):
        rule = _strategy(task, name)()
    instance.priority_weight = rule.get_weight(instance)
    return name


def _strategy(task: Any, name: str) -> Any:
    for plugin in sdk_patches.plugins():
        for kind in plugin.priority_weight_strategies:
            if _name(kind) == name:
                return kind
    try:
        return import_string(name)
    except ImportError:
        raise UserError(
            f"Task {task.task_id!r} has the weight_rule {name!r}. Use one of "
            f"{', '.join(_BUILT_IN_RULES)}, or the import path of a strategy."
        ) from None


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
