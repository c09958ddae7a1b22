"""A project: Dag files that share a working folder, an environment and a `dexaflow.yaml`."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from dexaflow.model.errors import UserError
from dexaflow.model.overrides import Overrides, TaskDefaults
from dexaflow.model.pod_templates import check_template
from dexaflow.model.settings import Settings
from dexaflow.workspace import layout
from dexaflow.workspace.config import DAG_FILE, PROJECT_FILE, WORKSPACE_FILE, ProjectConfig
from dexaflow.workspace.discovery import find_dag_files
from dexaflow.workspace.environ import user_environ
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted
from dexaflow.workspace.requirements import REQUIREMENTS_FILE, RequirementLine, read_requirements
from dexaflow.workspace.settings import load_settings
from dexaflow.workspace.typed_yaml import Document, check_yaml

SUPPORTED_PYTHONS = ("3.11", "3.12", "3.13", "3.14")


class Project(Struct, frozen=True, kw_only=True):
    """All paths are absolute."""

    name: str  # unique in its workspace
    workspace_root: Path
    root: Path  # the working folder of its code
    dags_folder: Path
    dag_files: tuple[Path, ...]
    plugins_folder: Path | None
    sys_path: tuple[Path, ...]  # to be appended, so that they shadow no installed package
    config: ProjectConfig  # its dexaflow.yaml, as written
    overrides: Overrides
    requirements: tuple[RequirementLine, ...]
    settings: Settings
    ignored_settings: tuple[str, ...]
    # For its processes: the user's variables, `.env` and Airflow's settings, less our secrets.
    environ: dict[str, str]

    @property
    def python_version(self) -> str | None:
        return self.config.python_version

    @property
    def included(self) -> tuple[Path, ...]:
        """What `include_paths` adds from outside its root."""
        return _included(self.root, self.config)

    def __repr__(self) -> str:
        return f"<Project {self.name} at {self.root}>"  # `environ` holds the user's secrets


def check_project(
    root: Path, workspace: Path, defaults: TaskDefaults
) -> tuple[Project, list[Problem]]:
    """The project in `root`, as far as its dexaflow.yaml is right, and what is wrong in that."""
    file = root / PROJECT_FILE
    document, problems = (
        check_yaml(file, ProjectConfig) if file.is_file() else (Document(ProjectConfig()), [])
    )
    config = document.value
    problems += _problems_of_meaning(file, document)
    problems.sort(key=lambda problem: problem.line or 0)

    folders = list(dict.fromkeys([root, workspace]))
    try:
        loaded = load_settings(folders, user_environ(reversed(folders)))
        dags_folder, dag_files = _find_dags(root, workspace, config, loaded.settings)
        requirements = _requirements(file, document, folders)
    except InvalidFilesError as error:
        raise InvalidFilesError(*problems, *error.problems) from None

    plugins = next((f / "plugins" for f in folders if (f / "plugins").is_dir()), None)
    project = Project(
        name=layout.project_name(root, workspace),
        workspace_root=workspace,
        root=root,
        dags_folder=dags_folder,
        dag_files=tuple(dag_files),
        plugins_folder=plugins,
        sys_path=_sys_path(root, workspace, dags_folder, plugins, config),
        config=config,
        overrides=_overrides(config, defaults),
        requirements=requirements,
        settings=loaded.settings,
        ignored_settings=loaded.ignored,
        environ=loaded.environ
        | {
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags_folder),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(plugins or root / "plugins"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        },
    )
    return project, problems


def _sys_path(
    root: Path, workspace: Path, dags_folder: Path, plugins: Path | None, config: ProjectConfig
) -> tuple[Path, ...]:
    search = [dags_folder, root, workspace / layout.DAGS_FOLDER, workspace, plugins]
    search += [root / "config", workspace / "config"]
    search += [path.parent for path in _included(root, config)]
    return tuple(dict.fromkeys(path for path in search if path and path.is_dir()))


def _problems_of_meaning(file: Path, document: Document[ProjectConfig]) -> Iterator[Problem]:
    config, root = document.value, file.parent
    if (misnamed := file.with_suffix(".yml")).is_file():
        yield Problem(misnamed, None, f"this file is not read. Rename it to {PROJECT_FILE}.")
    version = config.python_version
    if version and ".".join(version.split(".")[:2]) not in SUPPORTED_PYTHONS:
        message = f"Python {version} is not supported. Use {', '.join(SUPPORTED_PYTHONS)}."
        yield Problem(file, document.lines["python_version",], message)
    if source := config.dag_source:
        path = _joined(root, source)
        if not (path.is_relative_to(root) and os.path.isfile(path)):  # noqa: PTH113 (long names)
            message = f'"dag_source" must name a file in this folder, and {quoted(source)} is none.'
            yield Problem(file, document.lines["dag_source",], message)
    try:
        check_template(config.workers.pod_template)
    except UserError as error:
        yield Problem(file, document.lines["workers", "pod_template"], str(error))
    for index, included in enumerate(config.include_paths):
        if not os.access(_joined(root, included), os.F_OK):
            message = f"there is no {quoted(included)}. Paths start from the folder of this file."
            yield Problem(file, document.lines["include_paths", index], message)


def _find_dags(
    root: Path, workspace: Path, config: ProjectConfig, settings: Settings
) -> tuple[Path, list[Path]]:
    """The folder of the project's Dag files, and those files."""
    if config.dag_source:
        return root, [_joined(root, config.dag_source)]
    main = root / DAG_FILE
    declared = (root / PROJECT_FILE).is_file() or (workspace / WORKSPACE_FILE).is_file()
    if main.is_file() and declared:
        return root, [main]
    others = layout.project_folders(root, settings) if root == workspace else []
    folder = root / layout.DAGS_FOLDER
    if folder.is_dir() and not main.is_file():
        return folder, find_dag_files(folder, settings, skip=others)
    # Here no `dags/` keeps the Dags apart from their tests and plugins.
    found = find_dag_files(root, settings, skip=[*others, root / "tests", root / "plugins"])
    if main.is_file():
        found = sorted({main, *(file for file in found if not file.name.startswith("test_"))})
    return root, [file for file in found if file.name != "conftest.py"]


def _requirements(
    file: Path, document: Document[ProjectConfig], folders: list[Path]
) -> tuple[RequirementLine, ...]:
    if (dependencies := document.value.dependencies) is not None:
        return tuple(
            RequirementLine(text.strip(), file, document.lines["dependencies", index])
            for index, text in enumerate(dependencies)
        )
    files = (folder / REQUIREMENTS_FILE for folder in folders)
    return next((read_requirements(found) for found in files if found.is_file()), ())


def _overrides(config: ProjectConfig, shared: TaskDefaults) -> Overrides:
    own = {k: value for k, value in structs.asdict(config.defaults).items() if value is not None}
    values = {field: getattr(config, field) for field in Overrides.__struct_fields__}
    return structs.replace(Overrides(**values), defaults=structs.replace(shared, **own))


def _included(root: Path, config: ProjectConfig) -> tuple[Path, ...]:
    paths = (_joined(root, path) for path in config.include_paths)
    return tuple(path for path in paths if not path.is_relative_to(root))


def _joined(root: Path, relative: str) -> Path:
    """Without `..`, but with links left as they are."""
    return Path(os.path.normpath(root / relative))
