"""Every change that we make to Airflow's SDK, and every private name of it that we use.

None alters what a task computes. `RELIED_ON` lists the SDK's code that these patches, or our
stand-ins for its entry points, depend on; a test fails when any of that code changes.
"""

import copy
import functools
import importlib
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

from dexaflow.runtime.postponing import Package, postponing

RELIED_ON = {
    "airflow.settings": ("initialize", "get_policy_plugin_manager"),
    "airflow.dag_processing.dagbag": ("DagBag.bag_dag", "DagBag._import_sdk_definition"),
    "airflow.sdk.bases.operator": ("_get_parent_defaults", "get_merged_defaults"),
    "airflow.sdk.definitions.context": ("get_parsing_context",),
    "airflow.sdk.definitions.connection": ("Connection.get",),
    "airflow.sdk.definitions.variable": ("Variable.get",),
    "airflow.sdk.execution_time.comms": ("CommsDecoder", "_RequestFrame", "_ResponseFrame"),
    "airflow.sdk.execution_time.supervisor": ("_fork_main", "block_orm_access"),
    "airflow.sdk.execution_time.task_runner": (
        *("main", "startup", "parse", "_prepare", "_serialize_rendered_fields"),
        "_send_error_email_notification",
    ),
    "airflow.sdk.importers.python_importer": ("PythonDagImporter._process_modules",),
    "airflow.sdk.plugins_manager": ("_get_plugins", "integrate_macros_plugins"),
}

NO_DATABASE = (
    "This code queries Airflow's metadata database, which Dexaflow does not have (and which "
    "Airflow 3 closes to tasks). Use airflow.sdk, the task's context or the REST API."
)

_NO_ORM = "_AIRFLOW__REEXECUTED_PROCESS"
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

# A fork and its exit take time for each page of the template. These would be half of them.
_CLIENT = "airflow.sdk.api.client"
_SELDOM_USED = {
    "airflow.configuration": ("airflow.models",),
    "airflow.settings": ("sqlalchemy", "airflow.utils.orm_event_handlers"),
    "airflow.secrets.metastore": ("sqlalchemy",),
    "airflow.utils.log.file_task_handler": ("airflow.executors", "sqlalchemy"),
    "airflow._shared.logging.structlog": ("click",),
    "airflow.sdk.execution_time.task_runner": (
        *(_CLIENT, "airflow.sdk.coordinators", "airflow.sdk.execution_time.bundles"),
    ),
    "airflow.sdk.execution_time.supervisor": (
        *(_CLIENT, "httpx2", "airflow.sdk.execution_time.coordinator"),
        "airflow.sdk.execution_time.schema",
    ),
    "structlog.dev": ("rich",),
    "structlog.tracebacks": ("rich",),
}


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def import_airflow() -> None:
    """Import and patch the SDK, for a process that will do nothing but run users' code."""
    # While this is set, Airflow makes no engine for the database that it will never have.
    os.environ[_NO_ORM] = "1"
    with (
        replaced(importlib, "import_module", _import_unless_only_listed),
        postponing(_SELDOM_USED),
    ):
        import airflow  # noqa: F401

        del os.environ[_NO_ORM]
        _postpone_libcst()
        _drop_detail_spans()
        from airflow.sdk.execution_time import supervisor, task_runner  # noqa: F401
    block_database()
    task_runner.TypeAdapter = functools.cache(task_runner.TypeAdapter)
    task_runner.get_hostname = _hostname_finder()
    _remember_options()
    _remember_valid_params()
    _remember_sensitive_names()
    _remember_mapped_nodes()
    _skip_absent_listeners()
    _skip_absent_policy()
    _share_loggers()


def _import_unless_only_listed(
    name: str, package: str | None = None, _import: Any = importlib.import_module
) -> Any:
    """Airflow's logging imports four HTTP clients, if it can, to shorten their tracebacks."""
    if name.startswith("http") and sys._getframe(1).f_code.co_name == "structlog_processors":
        raise ImportError(name)
    return _import(name, package)


def _postpone_libcst() -> None:
    """It serves only to write out a virtualenv task's source, but one class derives from it."""
    base = SimpleNamespace(CSTTransformer=object)
    previous = sys.modules.setdefault("libcst", base)  # type: ignore[arg-type]
    from airflow.sdk.definitions._internal import decorators

    if previous is not base:  # type: ignore[comparison-overlap]
        return
    del sys.modules["libcst"]
    decorators.cst = Package("libcst")
    remover = decorators._TaskDecoratorRemover
    decorators._TaskDecoratorRemover = lambda name: type(
        remover.__name__, (remover, decorators.cst.CSTTransformer), {}
    )(name)


def _hostname_finder() -> Callable[[], str]:
    """The SDK's own is in its HTTP client, which a worker has no other use for."""
    from airflow.sdk.configuration import conf

    finder: Callable[[], str] = conf.getimport("core", "hostname_callable")
    return finder


def _drop_detail_spans() -> None:
    """They are made only when the scheduler's trace asks for them, and ours has no trace."""
    from airflow.sdk.execution_time import tracing

    tracing.detail_span.__call__ = lambda self, function: function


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

    def among_known(task: Any) -> Iterator[Any]:
        nodes = getattr(task.get_dag(), _MAPPED_NODES, None)
        if nodes is None:
            return iter(search(task))
        others = (node for node in nodes if node.node_id != task.node_id)
        return (node for node in others if task.node_id in node.upstream_task_ids)

    AbstractOperator._iter_all_mapped_downstreams = among_known


def _skip_absent_listeners() -> None:
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.listener import get_listener_manager

    class NoHooks:
        def __getattr__(self, name: str) -> Callable[..., None]:
            return lambda **arguments: None

    nobody = SimpleNamespace(hook=NoHooks())

    def listeners() -> Any:
        manager = get_listener_manager()
        return manager if manager.pm._name2plugin else nobody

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
    from airflow.sdk.definitions._internal import logging_mixin

    logging_mixin.structlog = SimpleNamespace(get_logger=functools.cache(structlog.get_logger))


def work_ahead(dag: Any, conf: Mapping[str, Any]) -> None:
    """Fill the memories above, once for all the tasks that share an import."""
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
            _make_jinja_ahead(dag)


def _make_jinja_ahead(dag: Any) -> None:
    """A task's first request for a Jinja environment gets one that knows the Dag's templates.

    Jinja calls filters on constants while it compiles, so this is not for users' own filters.
    """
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

    def first_environment(**options: Any) -> Any:
        del dag.get_template_env
        return dag.get_template_env(**options) if options else environment

    environment.compile = compile_once
    dag.get_template_env = first_environment


def block_database() -> None:
    from airflow import settings
    from airflow.sdk.execution_time import supervisor

    class RefusedSession(supervisor.BlockedDBSession):
        def __init__(self) -> None:
            raise RuntimeError(NO_DATABASE)

    supervisor.block_orm_access()
    settings.Session = settings.NonScopedSession = RefusedSession


def point_at(dags_folder: str, plugins_folder: str) -> None:
    """Airflow read these when it was imported, which may have been for another project."""
    from airflow import settings

    settings.DAGS_FOLDER, settings.PLUGINS_FOLDER = dags_folder, plugins_folder


@contextmanager
def default_args_beneath(defaults_for: Callable[[Any], Mapping[str, Any]]) -> Iterator[None]:
    """Operators that are made meanwhile get these, unless they or their Dag say otherwise."""
    from airflow.sdk.bases import operator

    inherited = operator._get_parent_defaults

    def with_ours(dag: Any, task_group: Any) -> tuple[dict[str, Any], Any]:
        arguments, params = inherited(dag, task_group)
        return {**defaults_for(dag), **arguments}, params

    with replaced(operator, "_get_parent_defaults", with_ours):
        yield


@contextmanager
def watching_parsing_context(on_use: Callable[[], None]) -> Iterator[None]:
    """The function itself may have been imported by name already, so this wraps what it calls."""
    from airflow.sdk.definitions import context

    make = context.AirflowParsingContext

    def noted(**fields: Any) -> Any:
        on_use()
        return make(**fields)

    with replaced(context, "AirflowParsingContext", noted):
        yield


def set_parsing_context(dag_id: str, task_id: str) -> None:
    """What `get_parsing_context` gives. As on Airflow, it stays set while the task runs."""
    os.environ["_AIRFLOW_PARSING_CONTEXT_DAG_ID"] = dag_id
    os.environ["_AIRFLOW_PARSING_CONTEXT_TASK_ID"] = task_id


@contextmanager
def noting_lookups() -> Iterator[tuple[set[str], set[str]]]:
    """The Variables and the Connections that are asked for meanwhile, from whichever backend."""
    from airflow.sdk.execution_time import context

    def noting(look_up: Callable[..., Any], names: set[str]) -> Callable[..., Any]:
        def noted(name: str, *arguments: Any, **options: Any) -> Any:
            names.add(str(name))
            return look_up(name, *arguments, **options)

        return noted

    variables: set[str] = set()
    connections: set[str] = set()
    with (
        replaced(context, "_get_variable", noting(context._get_variable, variables)),
        replaced(context, "_get_connection", noting(context._get_connection, connections)),
    ):
        yield variables, connections


@contextmanager
def without_extensions() -> Iterator[None]:
    """Meanwhile there are no plugins, listeners or policies. They load afresh afterwards."""
    from airflow import settings
    from airflow.sdk import listener, plugins_manager

    no_policies = settings.get_policy_plugin_manager.__wrapped__()
    with (
        replaced(plugins_manager, "_get_plugins", lambda: ([], {})),
        replaced(settings, "get_policy_plugin_manager", lambda: no_policies),
    ):
        yield
    listener.get_listener_manager.cache_clear()
    plugins_manager.integrate_macros_plugins.cache_clear()
    plugins_manager.get_macro_plugin_teams.cache_clear()


def load_plugins() -> Mapping[str, str]:
    """Gives the error of each plugin that did not load, by its file."""
    from airflow.sdk import listener, plugins_manager

    plugins_manager.integrate_macros_plugins()
    listener.get_listener_manager()
    errors: Mapping[str, str] = plugins_manager._get_plugins()[1]
    return errors


def plugins() -> list[Any]:
    from airflow.sdk import plugins_manager

    return list(plugins_manager._get_plugins()[0])


@contextmanager
def talking_to(comms: Any) -> Iterator[None]:
    """The SDK's requests go to `comms.send` and `comms.asend`."""
    from airflow.sdk.execution_time import task_runner

    previous = vars(task_runner).get("SUPERVISOR_COMMS")
    task_runner.SUPERVISOR_COMMS = comms
    try:
        yield
    finally:
        if previous is None:
            del task_runner.SUPERVISOR_COMMS
        else:
            task_runner.SUPERVISOR_COMMS = previous
