"""Brings a new interpreter to where it can run tasks."""

import faulthandler
import gc
import os
import signal
import sys
import tempfile
import time
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from itertools import islice
from pathlib import Path
from typing import Any

from dexaflow.model.codebase import Codebase
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.airflow_home import home_variables
from dexaflow.runtime.orders import Boot, Stamps, stamp
from dexaflow.runtime.source import is_users
from dexaflow.runtime.worker import bare_fork

_JUST_SAVED = 2.0


def boot(order: Boot) -> None:
    # Nothing that is imported now becomes garbage, so looking for some only costs time.
    gc.disable()
    faulthandler.enable(2)
    faulthandler.register(signal.SIGUSR2, 2, all_threads=False, chain=True)
    os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "client"
    _distrust_fresh_bytecode()
    bare_fork.watch_handlers()
    if order.codebase:
        settle_in(order.codebase)
    sdk_patches.import_airflow()
    sdk_patches.make_virtualenvs_of_this_python()


def settle_in(codebase: Codebase) -> None:
    os.chdir(codebase.root)
    for folder in (*codebase.sys_path, codebase.dags_folder, codebase.root):
        if folder not in sys.path:
            sys.path.append(folder)
    os.environ.update(home_variables(codebase.root))
    # An Airflow that a task starts would make its log folder in the project. It writes no log.
    os.environ["AIRFLOW__LOGGING__BASE_LOG_FOLDER"] = tempfile.gettempdir()
    os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = codebase.dags_folder
    os.environ["AIRFLOW__CORE__PLUGINS_FOLDER"] = plugins_folder(codebase)


def plugins_folder(codebase: Codebase) -> str:
    return codebase.plugins_folder or str(Path(codebase.root, "plugins"))


def users_modules(dags_folder: str, newest: int | None = None) -> Stamps:
    """To look at a module is to copy its pages, so a fork looks only at those that it added."""
    modules = list(islice(reversed(sys.modules.values()), newest))
    files = (vars(module).get("__file__") for module in modules if module)
    return {
        file: stamp(file) for file in files if type(file) is str and is_users(file, dags_folder)
    }


def _distrust_fresh_bytecode() -> None:
    """Bytecode is matched to its source by size and whole seconds, so it can miss a quick edit.

    Without its times, Python neither reads nor writes bytecode for a file.
    """
    path_stats = SourceFileLoader.path_stats

    def unless_just_saved(loader: SourceFileLoader, path: str) -> Mapping[str, Any]:
        stats = path_stats(loader, path)
        if abs(time.time() - stats["mtime"]) < _JUST_SAVED:
            raise OSError(path)
        return stats

    SourceFileLoader.path_stats = unless_just_saved  # type: ignore[method-assign,assignment]
