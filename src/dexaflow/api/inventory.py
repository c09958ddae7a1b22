"""What the projects' environments have installed, as their runtimes last told."""

import secrets
import threading
import time
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf
from typing import Any, Generic, TypeVar

from dexaflow.model.codebase import Codebase
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.inventory import (
    Inquiry,
    ListPlugins,
    ListProviders,
    Plugins,
    Providers,
    Verdict,
)
from dexaflow.model.protocol import Returned
from dexaflow.scheduler import Scheduler

T = TypeVar("T")

_PATIENCE_SECONDS = 20
_FRESH_SECONDS = 5
_KEPT_TESTS = 1000


@dataclass
class _Asked(Generic[T]):
    codebase: str
    returned: Future[Returned]
    returns: type[T]
    at: float = field(default_factory=time.monotonic)
    answer: T | None = None

    def wait(self) -> T | None:
        """All who ask share one patience, so a runtime that is down holds up only the first."""
        if self.answer is None:
            left = max(0, self.at + _PATIENCE_SECONDS - time.monotonic())
            with suppress(TimeoutError, CancelledError, UserError):
                self.answer = self.returned.result(left).result(self.returns)
        return self.answer

    def is_stale(self, lifetime: float, served: Collection[str]) -> bool:
        if not self.returned.done():
            return self.codebase not in served and self.returned.cancel()
        return time.monotonic() - self.at > (_FRESH_SECONDS if self.wait() is None else lifetime)


@dataclass
class ConnectionTest:
    conn_id: str
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    token: str = field(default_factory=secrets.token_urlsafe)
    verdict: Verdict | None = None


class Inventory:
    """Projects that share an environment are asked once. Its methods block."""

    def __init__(self) -> None:
        self._asked: dict[Hashable, _Asked[Any]] = {}
        self._tests: dict[str, ConnectionTest] = {}
        self._lock = threading.Lock()

    def providers(self, scheduler: Scheduler) -> list[tuple[Codebase, Providers | None]]:
        """None for a project whose runtime has not answered."""
        return self._gather(scheduler, ListProviders(), Providers, lambda _: None)

    def plugins(self, scheduler: Scheduler) -> list[tuple[Codebase, Plugins | None]]:
        return self._gather(scheduler, ListPlugins(), Plugins, lambda each: each.plugins_folder)

    def begin_test(self, conn_id: str) -> ConnectionTest:
        test = ConnectionTest(conn_id)
        with self._lock:
            self._tests[test.token] = test
            if len(self._tests) > _KEPT_TESTS:
                del self._tests[next(iter(self._tests))]
        return test

    def test(self, token: str) -> ConnectionTest:
        if not (test := self._tests.get(token)):
            raise NotFoundError("No connection test has this token. A restart forgets them.")
        return test

    def _gather(
        self,
        scheduler: Scheduler,
        inquiry: Inquiry,
        returns: type[T],
        folder_of: Callable[[Codebase], str | None],
    ) -> list[tuple[Codebase, T | None]]:
        """An environment never changes, but the files of a folder may."""
        pending: list[tuple[Codebase, _Asked[T]]] = []
        served = {codebase.key: codebase for codebase in scheduler.codebases()}
        with self._lock:
            for codebase in served.values():
                folder = folder_of(codebase)
                key = (inquiry, codebase.python, folder)
                asked = self._asked.get(key)
                if not asked or asked.is_stale(_FRESH_SECONDS if folder else inf, served):
                    returned = scheduler.ask(codebase.key, inquiry)
                    asked = self._asked[key] = _Asked(codebase.key, returned, returns)
                pending.append((codebase, asked))
        return [(codebase, asked.wait()) for codebase, asked in pending]
