"""Patches Airflow's modules as they are imported. It imports none of them for that."""

import functools
import gc
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from dexaflow.model.garbage import collector_paused
from dexaflow.runtime import sdk_patches

_TASK_RUNNER = "airflow.sdk.execution_time.task_runner"
# Each of these asks a task's supervisor if the task runner has one, and else the database.
_SECRET_LOOKUPS = {
    "airflow.models.variable": ("Variable", ("get", "set", "update", "delete")),
    "airflow.models.connection": ("Connection", ("get_connection_from_secrets",)),
    "airflow.sdk.execution_time.supervisor": (None, ("ensure_secrets_backend_loaded",)),
}

declared_dags: dict[str, Any] = {}
"""The latest Dag of each id that this process has made, so that another one can trigger it."""

_Patch = Callable[[ModuleType], None]


def replace_dag_test(module_name: str) -> None:
    """`DAG.test` becomes this module's `dag_test`, which is imported at its first call."""

    def patch(module: ModuleType) -> None:
        finish = module.DAG.__attrs_post_init__

        @functools.wraps(module.DAG.test)
        def test(dag: Any, *arguments: Any, **options: Any) -> Any:
            with collector_paused():
                if _TASK_RUNNER not in sys.modules:
                    sdk_patches.import_task_runner()
                ours = import_module(module_name)
            return ours.dag_test(dag, *arguments, **options)

        def finish_and_note(dag: Any) -> None:
            finish(dag)
            declared_dags[dag.dag_id] = dag

        module.DAG.test, module.DAG.__attrs_post_init__ = test, finish_and_note

    once_imported("airflow.sdk.definitions.dag", patch)


def replace_dag_bag(module_name: str) -> None:
    """`DagBag` becomes this module's, under each of the names that Airflow has for it."""

    def patch_index(module: ModuleType) -> None:
        vars(module)["__lazy_imports"]["DagBag"] = module_name

    def patch_home(module: ModuleType) -> None:
        vars(module)["DagBag"] = import_module(module_name).DagBag

    once_imported("airflow.models", patch_index)
    once_imported("airflow.dag_processing.dagbag", patch_home)


def skip_log_folder() -> None:
    """Airflow's import goes on to make a log folder in `AIRFLOW_HOME`, which nothing here uses."""
    from airflow._shared import logging

    make = logging.init_log_folder

    def skip_once(*_arguments: Any, **_options: Any) -> None:
        logging.init_log_folder = make

    logging.init_log_folder = skip_once


def speed_up_script(module_name: str) -> None:
    """Most of `python dag.py` is Airflow's import, and then the interpreter's exit."""
    sdk_patches.postpone_libcst()
    # Once this module is there, all that has been imported is spared every later collection.
    once_imported(module_name, lambda _: gc.freeze())


def has_database() -> bool:
    """Whether a real Airflow has been set up for this process."""
    from airflow.configuration import conf

    scheme, _, file = str(conf.get("database", "sql_alchemy_conn")).partition(":///")
    return not scheme.startswith("sqlite") or Path(file).is_file()


def keep_secrets_in_memory() -> None:
    """Variables and Connections then need no database, also while no Dag is being run."""

    def connect(module: ModuleType) -> None:
        from dexaflow.runtime.inline.secrets import IdleComms

        vars(module).setdefault("SUPERVISOR_COMMS", IdleComms())

    once_imported(_TASK_RUNNER, connect)
    for module_name, (class_name, names) in _SECRET_LOOKUPS.items():
        once_imported(module_name, functools.partial(_import_runner_first, class_name, names))


def _import_runner_first(class_name: str | None, names: Sequence[str], module: ModuleType) -> None:
    def wrapped(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            import_module(_TASK_RUNNER)
            return function(*arguments, **options)

        return call

    owner = getattr(module, class_name) if class_name else module
    for name in names:
        found = vars(owner)[name]
        is_method = isinstance(found, classmethod | staticmethod)
        setattr(owner, name, type(found)(wrapped(found.__func__)) if is_method else wrapped(found))


def once_imported(name: str, patch: _Patch) -> None:
    if module := sys.modules.get(name):
        patch(module)
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.patches[name] = patch


class _Finder:
    def __init__(self) -> None:
        self.patches: dict[str, _Patch] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        patch = self.patches.get(name)
        spec = PathFinder.find_spec(name, path, target) if patch else None
        if patch and spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                with collector_paused():
                    execute(module)
                patch(module)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


_finder = _Finder()
