"""For a process that goes on after a task: undoes what the SDK and common habits leave behind."""

import asyncio
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TextIO

from airflow.sdk.definitions._internal.templater import Templater

from dexaflow.runtime.sdk_patches import replaced

_tasks_streams: list[TextIO] = []
"""A wrapper that was collected would close the real stream beneath it."""


@contextmanager
def undoing_task() -> Iterator[None]:
    with keeping_surroundings(), _keeping_templates(), _keeping_event_loop():
        yield


@contextmanager
def keeping_surroundings() -> Iterator[None]:
    """The working folder, the standard streams and the root logger."""
    root, folder, streams = logging.getLogger(), os.getcwd(), (sys.stdout, sys.stderr)  # noqa: PTH109
    handlers, level, disabled = root.handlers[:], root.level, root.manager.disable
    try:
        yield
    finally:
        _set_aside(it for it in (sys.stdout, sys.stderr) if it not in streams)
        sys.stdout, sys.stderr = streams
        root.handlers[:] = handlers
        if (root.level, root.manager.disable) != (level, disabled):
            root.setLevel(level)
            logging.disable(disabled)
        with suppress(OSError):
            os.chdir(folder)


def _set_aside(streams: Iterable[TextIO]) -> None:
    for stream in streams:
        _tasks_streams.append(stream)
        with suppress(Exception):  # A task may have put anything there.
            stream.flush()


@contextmanager
def _keeping_templates() -> Iterator[None]:
    """The SDK copies an operator before it renders it, but not the objects in its fields."""
    render = Templater._render_nested_template_fields

    def undoably(templater: Any, value: Any, *others: Any) -> None:
        with suppress(AttributeError, TypeError):
            for name in value.template_fields:
                undo.callback(setattr, value, name, getattr(value, name))
        render(templater, value, *others)

    with (
        ExitStack() as undo,
        replaced(Templater, "_render_nested_template_fields", undoably),
    ):
        yield


@contextmanager
def _keeping_event_loop() -> Iterator[None]:
    """After `asyncio.run`, `get_event_loop` no longer makes one. From Python 3.14 it never does."""
    policy = asyncio.get_event_loop_policy() if sys.version_info < (3, 14) else None
    state = getattr(getattr(policy, "_local", None), "__dict__", {})
    before = dict(state)
    try:
        yield
    finally:
        state.clear()
        state.update(before)
