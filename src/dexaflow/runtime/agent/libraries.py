"""Templates that have loaded a project's plugins, and the libraries that a Dag file begins with.

pandas or a provider takes far longer to import than the file's own code. Nothing of the file's
runs before those first lines, so doing them once, for all that begin alike, changes nothing.
"""

import ast
import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from pathlib import Path

from dexaflow.model.codebase import Codebase
from dexaflow.runtime.agent.family import Family
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.requests import Frame
from dexaflow.runtime.agent.templates import Template
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import (
    Imported,
    ImportLibraries,
    Sharing,
    Stamp,
    Stamps,
    stamp,
    unchanged,
)

_MOST_TEMPLATES = 4
_IDLE_SECONDS = 60.0
_WORTH_A_TEMPLATE = 4 * 1024 * 1024
"""An import that adds less memory than this is also quick."""
_LARGEST_SOURCE = 256 * 1024
_LAZY_PACKAGES = ("airflow.models",)
"""Their names are imported only when they are asked for."""

_Key = tuple[str, tuple[str, ...]]


class _Preload:
    """Attends a worker while it imports libraries."""

    def __init__(self) -> None:
        self.done = asyncio.Event()
        self.template: Template | None = None
        self.stamps: Stamps = {}
        self.expiry: asyncio.TimerHandle | None = None
        self._outcome: asyncio.Future[Imported | None] = asyncio.get_running_loop().create_future()

    async def run(self, worker: Worker, names: tuple[str, ...], limit: float) -> Imported | None:
        """None if anything went wrong. The file's own import then meets that, and reports it."""
        worker.attendant = self
        worker.order(ImportLibraries(names))
        worker.listen()
        imported = None
        try:
            await asyncio.wait([self._outcome], timeout=limit if limit > 0 else None)
            imported = self._outcome.result() if self._outcome.done() else None
        finally:
            worker.drain_output()
            worker.attendant = None
            if not imported:
                worker.signal(signal.SIGKILL)
        return imported

    def on_frame(self, worker: Worker, frame: Frame) -> None:
        self._finish(frame.body if isinstance(frame.body, Imported) else None)

    def on_lines(self, lines: list[Line]) -> None:
        """What libraries say as they are imported belongs to no one log."""

    def on_exit(self, worker: Worker, exit: Exit) -> None:
        self._finish(None)

    def _finish(self, imported: Imported | None) -> None:
        if not self._outcome.done():
            self._outcome.set_result(imported)


class Libraries:
    def __init__(self, family: Family) -> None:
        self._family = family
        self._preloads: dict[_Key, _Preload] = {}

    async def worker_for(
        self, codebase: Codebase, file: str, fresh: Callable[[], Awaitable[Worker]]
    ) -> Worker:
        if codebase.plugins_folder:
            fresh = partial(self._take, (codebase.key, ()), fresh)
        names = _leading_libraries(codebase, Path(codebase.dags_folder, file))
        return await (self._take((codebase.key, names), fresh) if names else fresh())

    async def _take(self, key: _Key, fresh: Callable[[], Awaitable[Worker]]) -> Worker:
        while preload := self._preloads.get(key):
            await preload.done.wait()
            if not preload.template:
                return await fresh()
            if unchanged(preload.stamps) and (worker := await preload.template.take()):
                self._keep(key, preload)
                return worker
            self._drop(key, preload)
        return await self._preload(key, fresh)

    def forget(self, codebase: Codebase) -> None:
        for key, preload in list(self._preloads.items()):
            if key[0] == codebase.key:
                self._drop(key, preload)

    async def _preload(self, key: _Key, fresh: Callable[[], Awaitable[Worker]]) -> Worker:
        preload = self._preloads[key] = _Preload()
        try:
            worker = await fresh()
            limit = self._family.settings.dagbag_import_timeout
            if not (imported := await preload.run(worker, key[1], limit)):
                return await fresh()
            is_worth_it = imported.sharing is Sharing.ALL and imported.memory > _WORTH_A_TEMPLATE
            if not is_worth_it or self._preloads.get(key) is not preload:
                return worker
            preload.template = Template(self._family, worker, spares=1)
            preload.stamps = imported.stamps
            self._keep(key, preload)
        finally:
            preload.done.set()
        return await preload.template.take() or await fresh()

    def _keep(self, key: _Key, preload: _Preload) -> None:
        if self._preloads.get(key) is not preload:
            return
        if preload.expiry:
            preload.expiry.cancel()
        loop = asyncio.get_running_loop()
        preload.expiry = loop.call_later(_IDLE_SECONDS, self._drop, key, preload)
        self._preloads[key] = self._preloads.pop(key)
        oldest_first = [item for item in self._preloads.items() if item[1].template]
        for item in oldest_first[:-_MOST_TEMPLATES]:
            self._drop(*item)

    def _drop(self, key: _Key, preload: _Preload) -> None:
        if preload.template:
            preload.template.retire()
        if self._preloads.get(key) is preload:
            del self._preloads[key]


def _leading_libraries(codebase: Codebase, path: Path) -> tuple[str, ...]:
    """Up to the first statement that is no import, or that imports the project's own code."""
    folders = {*codebase.sys_path, codebase.dags_folder, codebase.root}
    libraries = []
    for name in _leading_imports(path, stamp(str(path))):
        top = name.partition(":")[0].partition(".")[0]
        if top in sys.stdlib_module_names or name == "airflow.sdk":
            continue
        own = (f"{folder}/{top}{ending}" for folder in folders for ending in ("", ".py"))
        if top != "airflow" and any(map(stamp, own)):
            break
        libraries.append(name)
    return tuple(libraries)


@lru_cache(maxsize=2048)
def _leading_imports(path: Path, version: Stamp | None) -> tuple[str, ...]:
    """Each is a module, or `module:name`."""
    try:
        is_small = version and version.size <= _LARGEST_SOURCE
        statements = ast.parse(path.read_bytes()).body if is_small else []
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
    names: list[str] = []
    for statement in statements:
        match statement:
            case ast.Import(names=aliases):
                names += (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=0) if module in _LAZY_PACKAGES:
                names += (f"{module}:{alias.name}" for alias in aliases)
            case ast.ImportFrom(module=str(module), level=0):
                names.append(module)
            case ast.Expr(value=ast.Constant()):
                continue
            case _:
                break
    return tuple(dict.fromkeys(names))
