"""Where workers come from: interpreters that have imported Airflow, and no Dag file yet."""

import asyncio
import signal
import time
from collections import Counter, deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import UserError
from dexaflow.model.sdk.refusal import ErrorResponse
from dexaflow.runtime.agent.family import Family
from dexaflow.runtime.agent.masker import Masker
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.requests import Frame, MaskSecret
from dexaflow.runtime.agent.templates import Template
from dexaflow.runtime.agent.worker import Exit, Worker
from dexaflow.runtime.orders import Boot, Loaded, Stamps, unchanged

_MOST_SOURCES = 4
_IDLE_SECONDS = 300.0
_BOOT_SECONDS = 300.0
_SPAWNED_AHEAD = 2

_FOLDER_SETTINGS = ("AIRFLOW__CORE__DAGS_FOLDER", "AIRFLOW__CORE__PLUGINS_FOLDER")
_SETTINGS_THAT_NAME_CODE = ("_BACKEND", "_CLASS", "_CALLABLE", "_ADAPTER", "_LOAD_PLUGINS")


class Recipe(Struct, frozen=True):
    """All that decides what a worker is like once it has imported Airflow."""

    python: str
    environ: tuple[tuple[str, str], ...]
    root: str | None
    """Given if that import runs code of the project, whose workers then are its own."""
    sys_path: tuple[str, ...] = ()

    @staticmethod
    def of(codebase: Codebase) -> "Recipe":
        environ = sorted(codebase.environ.items())
        if _customises_airflow(codebase):
            return Recipe(codebase.python, tuple(environ), codebase.root, codebase.sys_path)
        shared = tuple(item for item in environ if item[0] not in _FOLDER_SETTINGS)
        return Recipe(codebase.python, shared, None)


def _customises_airflow(codebase: Codebase) -> bool:
    names = ("airflow_local_settings.py", "airflow_local_settings")
    return any(
        name.startswith("AIRFLOW__") and name.endswith(_SETTINGS_THAT_NAME_CODE)
        for name in codebase.environ
    ) or any(Path(folder, name).exists() for folder in codebase.sys_path for name in names)


class _Booting:
    """Attends a new interpreter until it has imported Airflow."""

    def __init__(self, family: Family, recipe: Recipe, order: Boot) -> None:
        loop = asyncio.get_running_loop()
        self.stamps: Stamps = {}
        self._masker = Masker(family.settings, dict(recipe.environ))
        self._last_lines: deque[str] = deque(maxlen=20)
        self._done: asyncio.Future[Exit | None] = loop.create_future()
        self.worker = family.spawn(recipe.python, dict(recipe.environ))
        self.worker.attendant = self
        self.worker.order(order)
        self.worker.listen()
        self._timer = loop.call_later(_BOOT_SECONDS, self.worker.signal, signal.SIGKILL)

    @property
    def is_usable(self) -> bool:
        return not self.worker.exit and unchanged(self.stamps)

    async def finished(self) -> Worker:
        if exit := await asyncio.shield(self._done):
            said = self._masker.text("\n".join(self._last_lines))
            raise UserError(f"Python {exit} while it imported Airflow:\n{said}")
        return self.worker

    def abandon(self) -> None:
        self._done.add_done_callback(lambda _: self.worker.dismiss())

    def on_frame(self, worker: Worker, frame: Frame) -> None:
        match frame.body:
            case Loaded(stamps):
                self.stamps, worker.secrets = stamps, self._masker.secrets
                worker.drain_output()
                self._finish(None)
            case MaskSecret(value, name):
                self._masker.add(value, name)
                worker.reply(frame.id)
            case _:
                worker.refuse(frame.id, ErrorResponse.rejection("No task is running yet."))

    def on_lines(self, lines: list[Line]) -> None:
        self._last_lines.extend(line["event"] for line in lines)

    def on_exit(self, worker: Worker, exit: Exit) -> None:
        self._finish(exit)

    def _finish(self, exit: Exit | None) -> None:
        self._timer.cancel()
        if not self._done.done():
            self._done.set_result(exit)


class _Source(Protocol):
    async def take(self) -> Worker | None:
        """None if it is of no more use."""

    def close(self) -> None: ...


class _Forking:
    def __init__(self, family: Family, recipe: Recipe, codebase: Codebase | None) -> None:
        self._family = family
        self._booting = _Booting(family, recipe, Boot(codebase, warm_up=True))
        self._template: Template | None = None
        self._closed = False

    async def take(self) -> Worker | None:
        if not self._booting.is_usable:
            return None
        worker = await self._booting.finished()
        if self._closed:
            return None
        self._template = self._template or Template(self._family, worker, spares=1)
        return await self._template.take()

    def close(self) -> None:
        self._closed = True
        if self._template:
            self._template.retire()
        else:
            self._booting.abandon()


class _Spawning:
    """For systems on which a fork without an exec is not safe."""

    def __init__(self, family: Family, recipe: Recipe, codebase: Codebase | None) -> None:
        self._spawn = partial(_Booting, family, recipe, Boot(codebase, warm_up=False))
        self._ahead = deque([self._spawn()])

    async def take(self) -> Worker | None:
        booting = self._ahead.popleft() if self._ahead else self._spawn()
        if not booting.is_usable:
            booting.abandon()
            return None
        while len(self._ahead) < _SPAWNED_AHEAD:
            self._ahead.append(self._spawn())
        try:
            return await booting.finished()
        except asyncio.CancelledError:
            booting.abandon()
            raise

    def close(self) -> None:
        while self._ahead:
            self._ahead.popleft().abandon()


class Sources:
    """Projects with equal recipes share a source, and so one import of Airflow."""

    def __init__(self, family: Family, can_fork: bool) -> None:
        self._family = family
        self._kind = _Forking if can_fork else _Spawning
        self._sources: dict[Recipe, _Source] = {}
        self._last_use: dict[Recipe, float] = {}
        self._takers: Counter[Recipe] = Counter()
        self._timer: asyncio.TimerHandle | None = None

    def prepare(self, codebase: Codebase) -> None:
        """Start on the first one before any work asks for it."""
        if not self._sources:
            with suppress(OSError, ValueError):  # The first work meets this again, and reports it.
                self._source(Recipe.of(codebase), codebase)

    async def take(self, codebase: Codebase) -> Worker:
        recipe = Recipe.of(codebase)
        self._takers[recipe] += 1
        try:
            while True:
                source = self._source(recipe, codebase)
                if worker := await source.take():
                    return worker
                if self._sources.get(recipe) is source:
                    self._close(recipe)
        finally:
            self._takers -= Counter([recipe])
            self._trim()

    def _source(self, recipe: Recipe, codebase: Codebase) -> _Source:
        if recipe not in self._sources:
            own = codebase if recipe.root else None
            self._sources[recipe] = self._kind(self._family, recipe, own)
        self._last_use[recipe] = time.monotonic()
        return self._sources[recipe]

    def _trim(self) -> None:
        """The most recently used source stays for good, so that the next run starts at once."""
        newest_first = sorted(self._last_use, key=self._last_use.__getitem__, reverse=True)
        for rank, recipe in enumerate(newest_first[1:], start=2):
            idle = time.monotonic() - self._last_use[recipe] > _IDLE_SECONDS
            if (idle or rank > _MOST_SOURCES) and recipe not in self._takers:
                self._close(recipe)
        if self._timer:
            self._timer.cancel()
        if len(self._sources) > 1:
            self._timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._trim)

    def _close(self, recipe: Recipe) -> None:
        del self._last_use[recipe]
        self._sources.pop(recipe).close()
