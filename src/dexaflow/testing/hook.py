"""Airflow loads this as a cluster policy while it is being imported. It has no policies.

It is the earliest moment at which `dag.test()` and `DagBag` can be replaced, and one that comes
only in a program that uses Airflow.
"""

import os
import sys
from pathlib import Path

from dexaflow.runtime.inline import import_hooks
from dexaflow.testing import frozen_time
from dexaflow.testing.nearby import may_be_in_a_project

SWITCH = "DEXAFLOW_TESTING"
_DAG_TEST = "dexaflow.testing.dag_test"
# Set for Airflow's servers, for the tasks of both systems, and for the programs that those start.
_SUPERVISED = (
    "_AIRFLOW_PROCESS_CONTEXT",
    "__AIRFLOW_SUPERVISOR_FD",
    "PYTHON_OPERATORS_VIRTUAL_ENV_MODE",
    "DEXAFLOW_ORIGIN",
)


def _install() -> None:
    if os.environ.get(SWITCH) == "off" or any(name in os.environ for name in _SUPERVISED):
        return
    is_pytest = "_pytest.main" in sys.modules
    if not is_pytest and _is_airflow_itself(sys.orig_argv[1:]):
        os.environ[SWITCH] = "off"  # for the processes that it starts
        return
    import_hooks.skip_log_folder()
    import_hooks.replace_dag_test(_DAG_TEST)
    import_hooks.replace_dag_bag("dexaflow.testing.dag_bag")
    if is_pytest or not import_hooks.has_database():
        import_hooks.keep_secrets_in_memory()
    if is_pytest:
        frozen_time.exempt_our_modules()
    else:
        import_hooks.speed_up_script(_DAG_TEST)
    script = Path(sys.argv[0] if sys.argv else "")
    path = script.absolute() if script.suffix == ".py" else Path.cwd()
    if not is_pytest and may_be_in_a_project(path):
        from dexaflow.testing import active_project

        active_project.activate(path)


def _is_airflow_itself(arguments: list[str]) -> bool:
    """Its command, or one of its modules, under Python or under a server such as gunicorn."""
    program = next((word for word in arguments if not word.startswith("-")), "")
    modules = (word for word in arguments if word.startswith("airflow.") and word != "airflow.py")
    return program.rpartition("/")[2] == "airflow" or any(modules)


_install()
