"""The SDK has one comms for a whole process, where tasks and triggers each need their own."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_trigger_comms: ContextVar[Any] = ContextVar("trigger_comms", default=None)


class CommsRouter:
    def __init__(self, idle: Any, before: Callable[[Any], None]) -> None:
        """`before` sees each request that a task sends from this thread, outside an event loop."""
        self._task_comms = [idle]
        self._before = before
        self._thread = threading.get_ident()

    def send(self, msg: Any) -> Any:
        if threading.get_ident() == self._thread and not asyncio._get_running_loop():
            self._before(msg)
        return self._current().send(msg)

    async def asend(self, msg: Any) -> Any:
        return await self._current().asend(msg)

    @contextmanager
    def task_on(self, comms: Any) -> Iterator[None]:
        """This also holds for the threads that the task starts."""
        self._task_comms.append(comms)
        try:
            yield
        finally:
            self._task_comms.pop()

    @contextmanager
    def triggers_on(self, comms: Any) -> Iterator[None]:
        token = _trigger_comms.set(comms)
        try:
            yield
        finally:
            _trigger_comms.reset(token)

    def _current(self) -> Any:
        return _trigger_comms.get() or self._task_comms[-1]
