"""What an agent is told of a project."""

from dexaflow.model.codebase import Codebase
from dexaflow.workspace.environments import Environment
from dexaflow.workspace.home import state_folder
from dexaflow.workspace.project import Project


def codebase_of(project: Project, environment: Environment) -> Codebase:
    airflow_home = state_folder(project.workspace_root) / "airflow"
    return Codebase(
        key=project.name,
        python=str(environment.python),
        root=str(project.root),
        dags_folder=str(project.dags_folder),
        plugins_folder=project.plugins_folder and str(project.plugins_folder),
        sys_path=tuple(map(str, project.sys_path)),
        environ=environment.activated(project.environ) | {"AIRFLOW_HOME": str(airflow_home)},
        overrides=project.overrides,
    )
