"""A first, cheap look for Dags. It imports next to nothing, since every pytest run takes it."""

import os
from pathlib import Path

_SIGNS = ("dags", "dexaflow.workspace.yaml", "dexaflow.yaml")


def may_be_in_a_project(path: Path) -> bool:
    folders = (path, *path.parents)
    return any(os.access(folder / sign, os.F_OK) for folder in folders for sign in _SIGNS)
