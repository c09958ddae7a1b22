"""Ways into the SDK for which it has no interface."""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dexaflow.model.masking import as_in_uri


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def point_at(dags_folder: str, plugins_folder: str) -> None:
    """Airflow read these when it was imported, which may have been for another project."""
    from airflow import configuration, settings

    settings.DAGS_FOLDER, settings.PLUGINS_FOLDER = dags_folder, plugins_folder
    settings.AIRFLOW_HOME = configuration.AIRFLOW_HOME = configuration.get_airflow_home()


@functools.cache
def make_virtualenvs_of_this_python() -> None:
    """Airflow takes the uv that we bring, and asks it for `python`.

    uv passes over virtual environments, so it would find some other version, or on Debian none.
    """
    from airflow.providers.standard.utils import python_virtualenv

    command = python_virtualenv._generate_uv_cmd

    def with_ours(folder: str, python: str, system_site_packages: bool) -> Any:
        chosen = sys.executable if python == "python" else python
        return command(folder, chosen, system_site_packages)

    python_virtualenv._generate_uv_cmd = with_ours


@functools.cache
def mask_quoted_forms() -> None:
    """The SDK masks a password, but not what `Connection.get_uri` makes of it."""
    from airflow.sdk._shared.secrets_masker import SecretsMasker

    forms_of = SecretsMasker._adaptations

    def with_quoted(masker: Any, secret: str) -> Iterator[str]:
        yield from forms_of(masker, secret)
        yield as_in_uri(secret)

    SecretsMasker._adaptations = with_quoted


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
