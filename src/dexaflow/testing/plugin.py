"""The pytest plugin. Every pytest run loads it, so it imports the rest only where Dags are."""

import os
import sys
from collections.abc import Callable, Generator, Iterator, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from dexaflow.testing.nearby import may_be_in_a_project

_LEVELS = {
    "integrity": "checks that Dags load, and how they are built",
    "unit": "checks functions or single tasks",
    "integration": "runs whole Dags",
}


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest, or a test's first line, may import a Dag file by its name."""
    # pytest would rewrite the asserts in all of a plugin's package, which takes seconds.
    getattr(early_config.pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("dexaflow")
    here = early_config.invocation_params.dir
    named = (
        here / word.partition("::")[0] for word in early_config.known_args_namespace.file_or_dir
    )
    path = Path(os.path.normpath(next(filter(os.path.exists, named), here)))
    if os.environ.get("DEXAFLOW_TESTING") != "off" and may_be_in_a_project(path):
        from dexaflow.testing import frozen_time

        frozen_time.exempt_our_modules()
        _activate(path)
        early_config.pluginmanager.register(_FollowTheTests())


def pytest_configure(config: pytest.Config) -> None:
    for level, meaning in _LEVELS.items():
        config.addinivalue_line("markers", f"{level}: {meaning} (dexaflow test --level)")


def pytest_collection_finish() -> None:
    if frozen_time := sys.modules.get("dexaflow.testing.frozen_time"):
        frozen_time.import_ahead()


def pytest_runtest_logfinish() -> None:
    if inline_run := sys.modules.get("dexaflow.testing.inline_run"):
        inline_run.forget_history()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, object, object]:
    """The Variables that a test sets end with it. Those that a fixture sets are the fixture's."""
    if "airflow" not in sys.modules:
        return (yield)
    from dexaflow.runtime.inline import secrets

    with secrets.restored():
        return (yield)


class _FollowTheTests:
    """In a workspace, each test file is imported and run within its own project."""

    def __init__(self) -> None:
        self._last: Path | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module | pytest.Directory):
            self._follow(collector.path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._follow(item.path)

    def _follow(self, path: Path) -> None:
        if path != self._last:
            self._last = path
            _activate(path)


def _activate(path: Path) -> None:
    from dexaflow.testing import active_project

    active_project.activate(path)


@pytest.fixture(scope="session")
def _dag_bags() -> dict[Path, Any]:
    return {}


@pytest.fixture
def dag_bag(_dag_bags: dict[Path, Any]) -> Any:
    """The `DagBag` of the test's project. Its files are imported once for all tests."""
    from dexaflow.testing import active_project
    from dexaflow.testing.dag_bag import DagBag

    if (root := active_project.current().root) not in _dag_bags:
        _dag_bags[root] = DagBag()
    return _dag_bags[root]


@pytest.fixture
def _secrets_restored() -> Iterator[None]:
    from dexaflow.runtime.inline import secrets

    with secrets.restored():
        yield


@pytest.fixture
def airflow_variables(
    _secrets_restored: None, monkeypatch: pytest.MonkeyPatch
) -> MutableMapping[str, Any]:
    """The Variables of this test: `airflow_variables["region"] = "north"`."""
    from dexaflow.testing.secret_fixtures import Variables

    return Variables(partial(monkeypatch.delenv, raising=False))


@pytest.fixture
def airflow_connections(
    _secrets_restored: None, monkeypatch: pytest.MonkeyPatch
) -> MutableMapping[str, Any]:
    """The Connections of this test: `airflow_connections["db"] = "postgres://localhost/shop"`."""
    from dexaflow.testing.secret_fixtures import Connections

    return Connections(partial(monkeypatch.delenv, raising=False))


@pytest.fixture
def run_task() -> Callable[..., Any]:
    """Runs one task: `run_task(dag, "transform", upstream={"extract": rows})` is its value."""
    from dexaflow.testing.one_task import run_task

    return run_task
