"""What an agent is told of a project."""

from collections.abc import Mapping
from pathlib import Path

from dexaflow.model.codebase import Codebase
from dexaflow.model.overrides import Overrides
from dexaflow.workspace.environments import Environment
from dexaflow.workspace.home import state_folder
from dexaflow.workspace.project import Project


def codebase_of(
    project: Project, environment: Environment, airflow_home: Path | None = None
) -> Codebase:
    environ = _granted(environment.activated(project.environ), project.overrides)
    airflow_home = airflow_home or state_folder(project.workspace_root) / "airflow"
    return Codebase(
        key=project.name,
        python=str(environment.python),
        root=str(project.root),
        dags_folder=str(project.dags_folder),
        plugins_folder=str(project.plugins_folder) if project.plugins_folder else None,
        sys_path=tuple(map(str, project.sys_path)),
        environ=environ | {"AIRFLOW_HOME": str(airflow_home)},
        overrides=project.overrides,
    )


def _granted(environ: Mapping[str, str], overrides: Overrides) -> dict[str, str]:
    """A project that lists its Connections or Variables finds no others in its environment."""
    lists = {"AIRFLOW_CONN_": overrides.connections, "AIRFLOW_VAR_": overrides.variables}
    limited = tuple(prefix for prefix, names in lists.items() if names is not None)
    listed = {prefix + name.upper() for prefix, names in lists.items() for name in names or ()}
    return {k: value for k, value in environ.items() if k in listed or not k.startswith(limited)}
