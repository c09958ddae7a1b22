"""Lets a coroutine's sync calls wait on the event loop, at no cost while it sleeps.

`greenback.ensure_portal` does the same, but keeps a greenlet and its stack for the task's whole
life. That would be half of a waiting trigger's memory.
"""

import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any

import greenback

_DONE = object()


@types.coroutine
def with_portal(coroutine: Coroutine[Any, Any, None]) -> Generator[Any, Any, None]:
    """Each step, from one `await` to the next, has a portal of its own."""
    resume: Callable[[Any], Any] = coroutine.send
    value: Any = None
    while True:
        awaited = yield from greenback.with_portal_run_sync(_step, resume, value).__await__()
        if awaited is _DONE:
            return
        try:
            resume, value = coroutine.send, (yield awaited)
        except BaseException as error:
            resume, value = coroutine.throw, error


def _step(resume: Callable[[Any], Any], value: Any) -> Any:
    try:
        return resume(value)
    except StopIteration:
        return _DONE
