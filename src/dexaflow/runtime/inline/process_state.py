"""A task expects a process of its own. What it does to the one that it borrows is undone."""

import functools
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from types import SimpleNamespace
from typing import Any

import structlog
from airflow.sdk.configuration import clear_secrets_backends_cache
from airflow.sdk.definitions import param
from airflow.sdk.exceptions import AirflowSkipException
from airflow.sdk.execution_time import task_runner

from dexaflow.runtime.inline.masking import masking_output, processing_logs
from dexaflow.runtime.sdk_patches import make_virtualenvs_of_this_python, replaced
from dexaflow.runtime.undoing import keeping_surroundings, undoing_task

_SIGNALS = (signal.SIGTERM, signal.SIGALRM, signal.SIGINT)
# Fold markers for Airflow's UI, and a line that spells out the whole task instance.
_CHATTER = ("::group::", "::endgroup::", "Pushing xcom")
_SHORTEST_ALARM = 1e-6
_LONGEST_POLL_SECONDS = 0.05

_cached_adapter = functools.cache(task_runner.TypeAdapter)
_cached_hostname = functools.cache(task_runner.get_hostname)


@contextmanager
def for_a_run(environ: Mapping[str, str]) -> Iterator[None]:
    environ = {
        **environ,
        "AIRFLOW__CORE__DEFAULT_IMPERSONATION": "",
        # A virtualenv's Airflow would make its own, in ~/airflow. It writes nothing there.
        "AIRFLOW__LOGGING__BASE_LOG_FOLDER": tempfile.gettempdir(),
    }
    make_virtualenvs_of_this_python()
    with ExitStack() as stack:
        stack.enter_context(overlaid(os.environ, environ))
        stack.enter_context(replaced(task_runner, "TypeAdapter", _cached_adapter))
        stack.enter_context(replaced(task_runner, "get_hostname", _cached_hostname))
        for module in (param, task_runner):
            stack.enter_context(replaced(module, "process_params", _process_copies))
        stack.enter_context(processing_logs(_drop_chatter))
        stack.enter_context(masking_output())
        clear_secrets_backends_cache()
        stack.callback(clear_secrets_backends_cache)
        yield


@contextmanager
def for_an_execution(socket_fd: int) -> Iterator[None]:
    """A virtualenv task's interpreter finds the agent by that socket."""
    os.set_inheritable(socket_fd, True)
    environ = {"__AIRFLOW_SUPERVISOR_FD": str(socket_fd)}
    with keeping_surroundings(), overlaid(os.environ, environ), signals_kept():
        yield


@contextmanager
def for_a_task(task: Any) -> Iterator[None]:
    arguments = task.partial_kwargs if task.is_mapped else vars(task)
    changes: dict[str, Any] = {"run_as_user": None}
    if "trigger_dag_id" in arguments:
        # It sleeps before it first looks, and the other run goes on only when it looks.
        changes["poke_interval"] = min(arguments.get("poke_interval", 1), _LONGEST_POLL_SECONDS)
    with overlaid(arguments, changes), undoing_task():
        yield


@contextmanager
def only_rendering() -> Iterator[None]:
    """A task is skipped once its templates are rendered, and no callback hears of it."""

    def skip(**_arguments: Any) -> None:
        raise AirflowSkipException

    with (
        overlaid(os.environ, {"AIRFLOW__CORE__MAX_TEMPLATED_FIELD_LENGTH": str(sys.maxsize)}),
        replaced(task_runner, "_execute_task", skip),
        replaced(task_runner, "finalize", lambda *_arguments: None),
    ):
        yield


@contextmanager
def signals_kept() -> Iterator[None]:
    """With the alarm that was pending, such as pytest-timeout's."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    (alarm, interval), began = signal.getitimer(signal.ITIMER_REAL), time.monotonic()
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None:
                signal.signal(number, handler)
        if alarm and sys.exc_info()[1] is None:
            left = max(alarm - (time.monotonic() - began), _SHORTEST_ALARM)
            signal.setitimer(signal.ITIMER_REAL, left, interval)


@contextmanager
def overlaid(mapping: MutableMapping[str, Any], values: Mapping[str, Any]) -> Iterator[None]:
    """Afterwards the whole mapping is as it was."""
    before = dict(mapping)
    mapping.update(values)
    try:
        yield
    finally:
        after = dict(mapping)
        for key in after.keys() - before.keys():
            del mapping[key]
        for key, value in before.items():
            if key not in after or not _is_same(after[key], value):
                mapping[key] = value


def _process_copies(
    dag: Any, task: Any, conf: Any, *, _process: Any = param.process_params, **options: Any
) -> Any:
    """The SDK writes a run's conf into the Dag's own params, where the next run would find it."""
    owners = (SimpleNamespace(params=deepcopy(owner.params)) for owner in (dag, task))
    return _process(*owners, conf, **options)


def _is_same(one: object, other: object) -> bool:
    """An operator's argument, such as a data frame, may have its own idea of `==`."""
    return one is other or (isinstance(one, str) and isinstance(other, str) and one == other)


def _drop_chatter(_logger: object, _method: str, event: Mapping[str, Any]) -> Any:
    if str(event.get("event")).startswith(_CHATTER):
        raise structlog.DropEvent
    return event
