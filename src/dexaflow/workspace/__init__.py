"""Knows the user's files, and never imports a Dag.

A workspace holds projects, and a project holds Dag files. Either may be declared by its YAML
file or just be a folder, such as a plain Airflow repo. What is costly to import is not exported
here: `environments`, `watching`, `fingerprint`, `astro`, `scaffold` and `validation`.
"""

from dexaflow.workspace.discovery import find_dag_files
from dexaflow.workspace.home import dexaflow_home, state_folder
from dexaflow.workspace.problems import InvalidFilesError, Problem
from dexaflow.workspace.project import Project
from dexaflow.workspace.settings import LoadedSettings, load_settings
from dexaflow.workspace.workspace import BrokenProject, Workspace, find_project, find_workspace

__all__ = [
    "BrokenProject",
    "InvalidFilesError",
    "LoadedSettings",
    "Problem",
    "Project",
    "Workspace",
    "dexaflow_home",
    "find_dag_files",
    "find_project",
    "find_workspace",
    "load_settings",
    "state_folder",
]
