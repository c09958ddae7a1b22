"""Spares each task the work that the SDK would repeat with the same outcome."""

import copy
import functools
import itertools
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

_MAPPED_NODES = "_dexaflow_mapped_nodes"
_MOST_COMPILED_AHEAD = 16
_HOT_OPTIONS = {
    (section, key): f"AIRFLOW__{section}__{key}".upper().encode()
    for section, key in (
        ("core", "dag_run_conf_overrides_params"),
        ("core", "default_impersonation"),
        ("core", "max_templated_field_length"),
        ("metrics", "dag_tags_in_metrics"),
        ("state_store", "clear_on_success"),
    )
}


class _NoHooks:
    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda **arguments: None


NO_LISTENERS = SimpleNamespace(hook=_NoHooks())


def take_shortcuts() -> None:
    from airflow.sdk.execution_time import task_runner

    task_runner.TypeAdapter = functools.cache(task_runner.TypeAdapter)
    _remember_options()
    _remember_valid_params()
    _remember_sensitive_names()
    _remember_mapped_nodes()
    _skip_absent_listeners()
    _skip_absent_policy()
    _share_loggers()


def _remember_options() -> None:
    """Each task reads these ten times over, and each reading searches seven places."""
    from airflow.sdk.configuration import conf

    get, set_option = conf.get, conf.set
    values: dict[object, Any] = {}

    def remembering_get(section: str, key: str, *arguments: Any, **options: Any) -> Any:
        if not (variable := _HOT_OPTIONS.get((section, key))):
            return get(section, key, *arguments, **options)
        name = variable, os.environ._data.get(variable)  # type: ignore[attr-defined]
        if name not in values:
            values[name] = get(section, key, *arguments, **options)
        return values[name]

    def forgetting_set(*arguments: Any, **options: Any) -> None:
        values.clear()
        set_option(*arguments, **options)

    conf.get, conf.set = remembering_get, forgetting_set


def _remember_valid_params() -> None:
    """Checking a value against its JSON Schema is more work than all the rest of a short task."""
    from airflow.sdk.definitions._internal.types import NOTSET, is_arg_set
    from airflow.sdk.definitions.param import Param

    resolve = Param.resolve
    valid: set[str] = set()

    def remembering(param: Any, value: Any = NOTSET, suppress_exception: bool = False) -> Any:
        chosen = param.value if value is NOTSET else value
        case = repr((chosen, param.schema))
        if is_arg_set(chosen) and (case in valid or not param.schema):
            if value is not NOTSET:
                param._check_json(value)
            param.value = chosen
            return chosen
        resolved = resolve(param, value, suppress_exception)
        if resolved is not None or not suppress_exception:
            valid.add(case)
        return resolved

    Param.resolve = remembering


def _remember_sensitive_names() -> None:
    from airflow.sdk._shared.secrets_masker import _secrets_masker

    masker = _secrets_masker()
    masker.should_hide_value_for_key = functools.lru_cache(1024)(masker.should_hide_value_for_key)


def _remember_mapped_nodes() -> None:
    """To find its mapped dependants a task would visit, and so copy, every task of its Dag."""
    from airflow.sdk.definitions._internal.abstractoperator import AbstractOperator

    search = AbstractOperator._iter_all_mapped_downstreams

    def among_known(task: Any) -> Any:
        nodes = getattr(task.get_dag(), _MAPPED_NODES, None)
        if nodes is None:
            return search(task)
        others = (node for node in nodes if node.node_id != task.node_id)
        return (node for node in others if task.node_id in node.upstream_task_ids)

    AbstractOperator._iter_all_mapped_downstreams = among_known


def _skip_absent_listeners() -> None:
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.listener import get_listener_manager

    def listeners() -> Any:
        manager = get_listener_manager()
        return manager if manager.pm._name2plugin else NO_LISTENERS

    task_runner.get_listener_manager = listeners


def _skip_absent_policy() -> None:
    from airflow import settings

    ask_policies = settings.get_airflow_context_vars

    def context_vars(context: Any) -> Any:
        hook = settings.get_policy_plugin_manager().hook.get_airflow_context_vars
        return ask_policies(context) if len(hook._hookimpls) > 1 else {}

    settings.get_airflow_context_vars = context_vars


def _share_loggers() -> None:
    """Each operator and hook would set up a logger of its own, equal to all others of its name."""
    import structlog
    from airflow.sdk._shared.dagnode import node
    from airflow.sdk.definitions._internal import logging_mixin

    sharing = SimpleNamespace(get_logger=functools.cache(structlog.get_logger))
    logging_mixin.structlog = node.structlog = sharing


def work_ahead(dag: Any, conf: Mapping[str, Any]) -> Callable[[], None]:
    """Fill the memories above, once for all the tasks that share an import.

    Gives what to call before each further task of the same process.
    """
    from airflow.sdk.definitions.taskgroup import MappedTaskGroup

    groups = dag.task_group.get_task_group_dict().values()
    mapped = [task for task in dag.tasks if task.is_mapped]
    setattr(dag, _MAPPED_NODES, mapped + [g for g in groups if isinstance(g, MappedTaskGroup)])
    for name in dag.params:
        param = copy.copy(dag.params.get_param(name))
        with suppress(Exception):  # The task meets it again, and reports it.
            param.resolve(*([conf[name]] if name in conf else []))
    if not (dag.jinja_environment_kwargs or dag.user_defined_filters):
        with suppress(Exception):
            offer = functools.partial(_offer_jinja, dag, _jinja_for(dag))
            offer()
            return offer
    return lambda: None


def _jinja_for(dag: Any) -> Any:
    """Jinja calls filters on constants while it compiles, so this is not for users' own filters."""
    environment = dag.get_template_env()
    values = (getattr(task, name, None) for task in dag.tasks for name in task.template_fields)
    sources = dict.fromkeys(value for value in values if type(value) is str)
    compile_source, compiled = environment.compile, {}
    for source in itertools.islice(sources, _MOST_COMPILED_AHEAD):
        with suppress(Exception):
            compiled[source] = compile_source(source)

    def compile_once(source: Any, *arguments: Any, **options: Any) -> Any:
        is_known = type(source) is str and not arguments and not options and source in compiled
        return compiled[source] if is_known else compile_source(source, *arguments, **options)

    environment.compile = compile_once
    return environment


def _offer_jinja(dag: Any, environment: Any) -> None:
    """The next request for a Jinja environment gets the one that knows the Dag's templates."""

    def first_environment(**options: Any) -> Any:
        del dag.get_template_env
        return dag.get_template_env(**options) if options else environment

    dag.get_template_env = first_environment
