"""Lets chosen modules go on without the imports that they name but seldom use.

They get a stand-in, which makes the real import when it is first used. `sys.modules` never holds
one, so whatever else imports the same module gets the real thing.
"""

import builtins
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def postponing(imports: Mapping[str, tuple[str, ...]]) -> Iterator[None]:
    """`imports` gives, for each importing module, the packages and modules that can wait."""
    real_import = builtins.__import__

    def choosy_import(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        waiting = imports.get(globals.get("__name__", ""), ()) if globals and not level else ()
        if any(name == each or name.startswith(f"{each}.") for each in waiting):
            return _Names(name) if fromlist else Package(name)
        return real_import(name, globals, locals, fromlist or (), level)

    builtins.__import__ = choosy_import
    try:
        yield
    finally:
        builtins.__import__ = real_import


class _Names:
    """What `from module import name` reads from."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        def load() -> Any:
            return getattr(builtins.__import__(self._module, fromlist=[name]), name)

        return _StandIn(name, (), {"_load": staticmethod(load)})


class _StandIn(type):
    """A class, since that passes for both a function and a class until it is used."""

    _load: Callable[[], Any]

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        return cls._load()(*arguments, **options)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(cls._load(), name)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls._load())


class Package:
    """What `import package.module` binds."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        importlib.import_module(self._module)
        return getattr(sys.modules[self._module.partition(".")[0]], name)
