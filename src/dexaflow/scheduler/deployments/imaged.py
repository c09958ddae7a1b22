"""A bundle whose code runs in its own image, and never on the server."""

from pathlib import Path

from msgspec import structs

from dexaflow.model import image
from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import UserError
from dexaflow.workspace import Project
from dexaflow.workspace.codebase import codebase_of
from dexaflow.workspace.environments import Environment


def environment_in(image_name: str | None, project: Project) -> Environment:
    if not image_name:
        raise UserError(
            f"{project.name} has no image, and this server runs tasks on Kubernetes. "
            "Give the target a `registry` in dexaflow.workspace.yaml, and deploy again."
        )
    return Environment(image_name, Path(image.PYTHON))


def codebase_in(environment: Environment, project: Project, unpacked: Path) -> Codebase:
    """Of the server's variables it has only Airflow's, and so not the storage's credentials."""

    def moved(text: str) -> str:
        return text.replace(str(unpacked), str(image.BUNDLE))

    here = codebase_of(project, environment, Path(image.HOME, "airflow"))
    return structs.replace(
        here,
        image=environment.key,
        workers=project.config.workers,
        root=moved(here.root),
        dags_folder=moved(here.dags_folder),
        plugins_folder=here.plugins_folder and moved(here.plugins_folder),
        sys_path=tuple(map(moved, here.sys_path)),
        environ={k: moved(value) for k, value in here.environ.items() if k.startswith("AIRFLOW_")},
    )
