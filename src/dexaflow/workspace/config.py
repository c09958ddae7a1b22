"""The keys of `dexaflow.yaml` and `dexaflow.workspace.yaml`.

Both the check of those files and their published JSON Schemas come from these definitions.
"""

from typing import Annotated

from msgspec import Meta, field

from dexaflow.model.image import Platform
from dexaflow.model.overrides import Overrides, Section, TaskDefaults
from dexaflow.model.pod_templates import Workers

PROJECT_FILE = "dexaflow.yaml"
WORKSPACE_FILE = "dexaflow.workspace.yaml"
DAG_FILE = "dag.py"
ASTRO_SETTINGS_FILE = "airflow_settings.yaml"

Text = Annotated[str, Meta(min_length=1)]
SchemaVersion = Annotated[
    str,
    Meta(
        pattern=r"^1(\.0)?$",
        title="a version of this format that Dexaflow knows",
        examples=["1.0"],
    ),
]
PythonVersion = Annotated[
    str,
    Meta(
        pattern=r"^[0-9]\.[0-9]{1,2}(\.[0-9]{1,3})?$",
        title="a Python version",
        examples=["3.12"],
        description="The Python that tasks run on. By default, the one that runs Dexaflow.",
    ),
]
Url = Annotated[
    str,
    Meta(pattern=r"^https?://\S+$", title="a URL", examples=["https://dexaflow.example.com"]),
]
SystemPackage = Annotated[
    str,
    Meta(
        pattern=r"^[a-z0-9][\w+.:=~*/-]*$",
        title="a Debian package",
        examples=["libpq5", "git=1:2.39.5-0+deb12u2"],
    ),
]
ImagePath = Annotated[
    str,
    Meta(
        pattern=r"^[a-z0-9]+([._/-]+[a-z0-9]+)*$",
        title="an image's name, in lower case and without a tag",
        examples=["sales", "team/sales"],
    ),
]
RegistryName = Annotated[
    str,
    Meta(
        pattern=r"^[\w.-]+(:[0-9]+)?(/[a-z0-9._-]+)*/?$",
        title="a registry, without https://",
        examples=["registry.example.com/data"],
    ),
]


class Registry(Section, frozen=True):
    """Where a project's image goes."""

    url: Annotated[RegistryName | None, Meta(description="In place of the target's.")] = None
    image_name: Annotated[ImagePath | None, Meta(description="In place of the project's.")] = None


class ProjectConfig(Overrides, frozen=True):
    """dexaflow.yaml: how a project is packaged, and what it lays over its Dags."""

    schema_version: SchemaVersion = "1.0"
    python_version: PythonVersion | None = None
    dependencies: Annotated[
        tuple[Text, ...] | None,
        Meta(description="Lines as in requirements.txt, which is read if this key is absent."),
    ] = None
    system_packages: Annotated[
        tuple[SystemPackage, ...], Meta(description="Packages of the image's operating system.")
    ] = ()
    base_image: Annotated[Text | None, Meta(description="What its image is built on.")] = None
    registry: Registry = Registry()
    workers: Workers = Workers()
    dag_source: Annotated[Text | None, Meta(description="The Dag file, if not dag.py.")] = None
    include_paths: Annotated[
        tuple[Text, ...], Meta(description="Files and folders elsewhere that belong to it.")
    ] = ()
    exclude_paths: Annotated[
        tuple[Text, ...], Meta(description="What does not belong to it, as in .gitignore.")
    ] = ()


class Target(Section, frozen=True):
    """A control plane that deploys go to."""

    url: Url
    registry: Annotated[
        RegistryName | None, Meta(description="Where images go, if it runs tasks on Kubernetes.")
    ] = None
    base_image: Annotated[Text | None, Meta(description="For projects that name none.")] = None
    platforms: Annotated[
        tuple[Platform, ...], Meta(description="Of its nodes. By default, this machine's.")
    ] = ()
    workers: Workers = Workers()


class WorkspaceConfig(Section, frozen=True):
    """dexaflow.workspace.yaml: what the projects of a workspace share."""

    schema_version: SchemaVersion = "1.0"
    default_target: Annotated[
        str | None, Meta(description="The target of commands that name none.")
    ] = None
    targets: Annotated[dict[Text, Target], Meta(description="Control planes, by name.")] = field(
        default_factory=dict
    )
    defaults: TaskDefaults = TaskDefaults()
