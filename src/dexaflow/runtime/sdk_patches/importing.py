"""Imports as little of Airflow as a task needs, and closes its database."""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from dexaflow.runtime.sdk_patches.hooks import mask_quoted_forms, replaced
from dexaflow.runtime.sdk_patches.large_values import (
    pass_scalars_through,
    render_only_what_is_shown,
)
from dexaflow.runtime.sdk_patches.postponing import Package, postponing
from dexaflow.runtime.sdk_patches.shortcuts import take_shortcuts
from dexaflow.runtime.sdk_patches.wide_maps import fetch_items_singly, fetch_sequences_in_batches

NO_DATABASE = (
    "This code queries Airflow's metadata database, which Dexaflow does not have (and which "
    "Airflow 3 closes to tasks). Use airflow.sdk, the task's context or the REST API."
)

_NO_ORM = "_AIRFLOW__REEXECUTED_PROCESS"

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
    "isoduration.parser.parsing": ("arrow",),
    "structlog.dev": ("rich",),
    "structlog.tracebacks": ("rich",),
}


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
    postpone_libcst()
    _drop_detail_spans()
    import_task_runner()
    block_database()
    mask_quoted_forms()
    take_shortcuts()
    pass_scalars_through()
    render_only_what_is_shown()
    fetch_items_singly()
    fetch_sequences_in_batches()


def import_task_runner() -> None:
    """Without what only Airflow's own supervisor has a use for."""
    from airflow.sdk.execution_time import comms  # noqa: F401

    with postponing(_SELDOM_USED), _reading_yaml_quickly():
        with _deferring_type_adapters():
            from airflow.sdk.execution_time import supervisor  # noqa: F401
        from airflow.sdk.execution_time import task_runner
    task_runner.get_hostname = _hostname_finder()


@contextmanager
def _reading_yaml_quickly() -> Iterator[None]:
    """The SDK reads its list of metrics without libyaml, which Airflow's own function uses."""
    import yaml
    from airflow.utils.yaml import safe_load

    with replaced(yaml, "safe_load", safe_load):
        yield


@contextmanager
def _deferring_type_adapters() -> Iterator[None]:
    import pydantic

    deferred = functools.partial(pydantic.TypeAdapter, config={"defer_build": True})
    with replaced(pydantic, "TypeAdapter", deferred):
        yield


def _import_unless_only_listed(
    name: str, package: str | None = None, _import: Any = importlib.import_module
) -> Any:
    """Airflow's logging imports four HTTP clients, if it can, to shorten their tracebacks."""
    if name.startswith("http") and sys._getframe(1).f_code.co_name == "structlog_processors":
        raise ImportError(name)
    return _import(name, package)


@functools.cache
def postpone_libcst() -> None:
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


def block_database() -> None:
    from airflow import settings
    from airflow.sdk.execution_time import supervisor

    class RefusedSession(supervisor.BlockedDBSession):
        def __init__(self) -> None:
            raise RuntimeError(NO_DATABASE)

    supervisor.block_orm_access()
    settings.Session = settings.NonScopedSession = RefusedSession
