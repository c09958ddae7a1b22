"""Imports of Dag files that more than one task can use: each in a template."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from dexaflow.model.sdk.reads import ReadRequest
from dexaflow.model.sdk.startup import StartupDetails
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.site import Site
from dexaflow.runtime.agent.templates import Template
from dexaflow.runtime.agent.worker import Worker
from dexaflow.runtime.orders import Imported, Sharing, Stamps

LIFETIME = 30.0
_MOST_TEMPLATES = 12
_MOST_MEMORY = 1024**3
"""For what the imports of all templates have added."""
_RECENTLY = 1.0
_SPARES = 2


@dataclass
class Snapshot:
    """What an import saw and said. While all that it saw is unchanged, it need not be repeated."""

    stamps: Stamps = field(default_factory=dict)
    answers: list[tuple[ReadRequest, bytes]] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    wrote: bool = False


class Key(NamedTuple):
    site: Site
    file: str
    run: tuple[str, str] | None

    @staticmethod
    def of(site: Site, startup: StartupDetails) -> "Key":
        return Key(site, startup.dag_rel_path, (startup.ti.dag_id, startup.ti.run_id))

    @property
    def for_all_runs(self) -> "Key":
        return Key(self.site, self.file, None)


@dataclass(eq=False)
class DagTemplate:
    key: Key
    template: Template
    snapshot: Snapshot
    memory: int
    last_use: float


class DagTemplates:
    def __init__(self, can_fork: bool) -> None:
        self._can_fork = can_fork
        self._templates: dict[Key, DagTemplate] = {}
        self._under_way: dict[Key, asyncio.Event] = {}
        self._last_sharing: dict[Key, Sharing] = {}

    async def find(self, key: Key) -> DagTemplate | None:
        """If an import that this task could share is under way, it waits for that."""
        while True:
            if found := self._templates.get(key) or self._templates.get(key.for_all_runs):
                found.last_use = time.monotonic()
                return found
            scope = self._likely_scope(key)
            if scope is None or scope not in self._under_way:
                return None
            await self._under_way[scope].wait()

    @contextmanager
    def importing(self, key: Key) -> Iterator[None]:
        scope = self._likely_scope(key)
        if scope is None or scope in self._under_way:
            yield
            return
        self._under_way[scope] = asyncio.Event()
        try:
            yield
        finally:
            self._under_way.pop(scope).set()

    def failed(self, key: Key) -> None:
        """Tasks no longer wait for each other, only to fail one by one."""
        self._last_sharing[key.for_all_runs] = Sharing.NONE

    def offer(
        self, key: Key, worker: Worker, imported: Imported, snapshot: Snapshot
    ) -> DagTemplate | None:
        """Make a template of the worker, if that is safe and there is room."""
        scope = key.for_all_runs if imported.sharing is Sharing.ALL else key
        usable = self._can_fork and imported.sharing is not Sharing.NONE and not snapshot.wrote
        usable = usable and scope not in self._templates and self._make_room(imported.memory)
        self._last_sharing[key.for_all_runs] = imported.sharing if usable else Sharing.NONE
        if not usable:
            return None
        template = Template(key.site.family, worker, _SPARES)
        entry = DagTemplate(scope, template, snapshot, imported.memory, time.monotonic())
        self._templates[scope] = entry
        asyncio.get_running_loop().call_later(LIFETIME, self.drop, entry)
        return entry

    def drop(self, entry: DagTemplate) -> None:
        entry.template.retire()
        if self._templates.get(entry.key) is entry:
            del self._templates[entry.key]

    def forget(self, site: Site) -> None:
        for entry in [entry for key, entry in self._templates.items() if key.site is site]:
            self.drop(entry)
        self._last_sharing = {k: v for k, v in self._last_sharing.items() if k.site is not site}

    def _likely_scope(self, key: Key) -> Key | None:
        sharing = self._last_sharing.get(key.for_all_runs, Sharing.ALL)
        if sharing is Sharing.NONE or not self._can_fork:
            return None
        return key.for_all_runs if sharing is Sharing.ALL else key

    def _make_room(self, memory: int) -> bool:
        """One that is in use is not pushed out, since many runs would then take turns at that."""
        while self._templates:
            entries = self._templates.values()
            total = memory + sum(entry.memory for entry in entries)
            if len(entries) < _MOST_TEMPLATES and total <= _MOST_MEMORY:
                break
            oldest = min(entries, key=lambda entry: entry.last_use)
            if time.monotonic() - oldest.last_use < _RECENTLY:
                return False
            self.drop(oldest)
        return True
