"""Finds the other Dags that a tested one turns out to need."""

from collections.abc import Callable
from typing import Any

from dexaflow.runtime.inline.takeover import declared_dags
from dexaflow.testing.dag_bag import DagBag


def find_dag(is_wanted: Callable[[Any], bool], dags_folder: str) -> Any:
    """Among those that this process has made, and only then in the project's files."""
    made = next(filter(is_wanted, declared_dags.values()), None)
    return made or next(filter(is_wanted, DagBag(dags_folder).dags.values()), None)
