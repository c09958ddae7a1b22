"""Hides the secrets that tasks have been given from what they print and log in this process."""

import io
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

import structlog
from airflow.sdk._shared.secrets_masker import redact

from dexaflow.runtime.sdk_patches import mask_quoted_forms, replaced


def masked(text: str) -> str:
    return str(redact(text))


@contextmanager
def masking_output() -> Iterator[None]:
    """Loggers hold on to the streams that they began with, so each is masked by itself."""
    mask_quoted_forms()
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(_MaskedStream(sys.stdout)))
        stack.enter_context(redirect_stderr(_MaskedStream(sys.stderr)))
        for handler in logging.root.handlers:
            stack.enter_context(replaced(handler, "format", _masking(handler.format)))
        stack.enter_context(processing_logs(_mask_rendered, last=True))
        yield


@contextmanager
def processing_logs(processor: Callable[..., Any], *, last: bool = False) -> Iterator[None]:
    # Loggers that are in use hold on to this very list.
    processors = structlog.get_config()["processors"]
    processors.insert(len(processors) if last else 0, processor)
    try:
        yield
    finally:
        with suppress(ValueError):
            processors.remove(processor)


@io.TextIOBase.register
class _MaskedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(masked(text) if isinstance(text, str) else text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _masking(format: Callable[[logging.LogRecord], str]) -> Callable[[logging.LogRecord], str]:
    return lambda record: masked(format(record))


def _mask_rendered(_logger: object, _method: str, line: Any) -> Any:
    if isinstance(line, bytes):
        return masked(line.decode()).encode()
    return masked(line) if isinstance(line, str) else line
