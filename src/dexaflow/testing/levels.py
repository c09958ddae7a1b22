"""Sorts tests into the pyramid's levels. `dexaflow test` loads this into pytest."""

import inspect
import re
from collections.abc import Iterator
from enum import StrEnum
from types import CodeType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pytest

OPTION = "--dexaflow-level"


class Level(StrEnum):
    INTEGRITY = "integrity"
    UNIT = "unit"
    INTEGRATION = "integration"


def pytest_addoption(parser: "pytest.Parser") -> None:
    parser.addoption(OPTION, action="append", type=Level, default=[], help="Run only this level.")


def pytest_collection_modifyitems(config: "pytest.Config", items: list["pytest.Item"]) -> None:
    if wanted := config.getoption(OPTION):
        is_kept = {item: level_of(item) in wanted for item in items}
        config.hook.pytest_deselected(items=[item for item in items if not is_kept[item]])
        items[:] = [item for item in items if is_kept[item]]


def level_of(item: "pytest.Item") -> Level:
    """By its marker, else by a word in its path, else by what its code does."""
    words = [marker.name for marker in item.iter_markers()]
    words += reversed(re.split(r"[\W_]+", item.nodeid.partition("::")[0]))
    if named := next((word for word in words if word in list(Level)), None):
        return Level(named)
    names = _names_used(item)
    if "test" in names:
        return Level.INTEGRATION
    return Level.INTEGRITY if names & {"DagBag", "import_errors"} else Level.UNIT


def _names_used(item: Any) -> set[str]:
    """By the test, by its fixtures, and by the functions of their own files that those call."""
    fixtures = getattr(item, "_fixtureinfo", None)
    pending = [getattr(item, "function", None)]
    pending += [each[-1].func for each in fixtures.name2fixturedefs.values()] if fixtures else []
    names: set[str] = set()
    seen = set()
    while pending:
        function = inspect.unwrap(pending.pop() or object)
        function = getattr(function, "__func__", function)
        if not inspect.isfunction(function) or function in seen:
            continue
        seen.add(function)
        if "site-packages" in function.__code__.co_filename or "dexaflow." in function.__module__:
            continue
        own = set(_names_in(function.__code__))
        names |= own
        called = filter(inspect.isfunction, map(function.__globals__.get, own))
        pending += [each for each in called if each.__module__ == function.__module__]
    return names


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
