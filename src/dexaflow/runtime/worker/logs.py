"""Sends `logging`, structlog and `sys.stderr` down the pipe that `sys.stdout` and fd 2 are.

This takes the place of the SDK's chain of a dozen processors, which is a good part of the memory
that a short task would touch. The lines are the same.
"""

import contextlib
import functools
import io
import linecache
import logging
import os
import sys
import threading
from collections.abc import Iterator, MutableMapping
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import structlog
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance
from msgspec import json

from dexaflow.model.logs import STDERR, STDOUT
from dexaflow.runtime.orders import OWNER_KEY, RECORD_MARK

owner: ContextVar[str | None] = ContextVar("owner", default=None)
"""The execution of the trigger that is running."""

_LEVELS = {"exception": "error", "warn": "warning", "fatal": "critical", "msg": "info"}
_RECORD_FIELDS = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}
_LOGGING_MODULES = ("structlog", "logging", "airflow._shared.logging", __name__)

_stacks = structlog.tracebacks.ExceptionDictTransformer(use_rich=False, show_locals=False)
_lock = threading.RLock()


def configure() -> None:
    """Levels and the logging of warnings stay as Airflow's import has set them."""
    # Loggers that are in use hold on to this very list.
    structlog.get_config()["processors"][:] = [_from_structlog]
    for logger in logging.root.manager.loggerDict.values():
        if isinstance(logger, logging.Logger) and logger.name.startswith("airflow"):
            logger.handlers, logger.filters, logger.propagate = [], [], True
    logging.root.handlers, logging.root.filters = [_Handler(logging.root.level)], []
    sys.stdout = open(1, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    sys.stderr = _as_records(2, "error", STDERR)
    os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


def label_prints() -> None:
    """For a worker whose triggers each have a log."""
    sys.stdout = _as_records(1, "info", STDOUT)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # A task may have put anything there.
            stream.flush()
    _RecordStream.end_lines()


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """Lines are made, and go nowhere."""
    pipe, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        flush()
        os.dup2(pipe, 1)
        os.close(pipe)
        os.close(nowhere)


def _write(level: str, event: object, logger: str | None, fields: MutableMapping[str, Any]) -> None:
    line = {"timestamp": None, "level": None, "event": None, **fields}
    line.update(timestamp=datetime.now(UTC), level=level, event=str(event), logger=logger)
    if execution := owner.get():
        line[OWNER_KEY] = execution
    try:
        data = _encoder.encode(line)
    except (TypeError, ValueError, OverflowError, RecursionError):
        data = _encoder.encode({_text(key): _safe(value) for key, value in line.items()})
    unsent = memoryview(b"%b%b\n" % (RECORD_MARK, data))
    with _lock, contextlib.suppress(OSError):
        while unsent:
            unsent = unsent[os.write(1, unsent) :]


def _describe(value: object) -> str:
    if isinstance(value, RuntimeTaskInstance):
        return f"{value.dag_id}.{value.task_id} {value.run_id}"
    return _text(value)


_encoder = json.Encoder(enc_hook=_describe)


def _text(value: object) -> str:
    try:
        return str(value).encode(errors="backslashreplace").decode()
    except Exception:
        return f"<unprintable {type(value).__name__}>"


def _safe(value: Any) -> Any:
    try:
        _encoder.encode(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return _text(value)
    return value


def _error_detail(exc_info: Any) -> list[dict[str, Any]]:
    if isinstance(exc_info, BaseException):
        exc_info = (type(exc_info), exc_info, exc_info.__traceback__)
    elif not isinstance(exc_info, tuple):
        exc_info = sys.exc_info()
    stacks = _stacks(exc_info) if exc_info[1] is not None else []
    for stack in stacks:
        stack["exc_value"] = _text(stack["exc_value"])
        for frame in stack["frames"]:
            frame["line"] = linecache.getline(frame["filename"], frame["lineno"]).strip()
    return stacks


def _from_structlog(logger: Any, method: str, fields: MutableMapping[str, Any]) -> Any:
    name = fields.pop("logger_name", None) or getattr(logger, "name", None)
    if exc_info := fields.pop("exc_info", None):
        fields["error_detail"] = _error_detail(exc_info)
    if name != "task" and "filename" not in fields:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_LOGGING_MODULES):
            frame = frame.f_back
        fields["filename"] = frame.f_code.co_filename.rpartition("/")[2]
        fields["lineno"] = frame.f_lineno
    fields = {**structlog.contextvars.get_contextvars(), **fields}
    _write(_LEVELS.get(method, method), fields.pop("event", ""), name, fields)
    raise structlog.DropEvent


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            fields = {key: vars(record)[key] for key in vars(record).keys() - _RECORD_FIELDS}
            fields.update(filename=record.filename, lineno=record.lineno)
            if record.exc_info:
                fields["error_detail"] = _error_detail(record.exc_info)
            if record.stack_info:
                fields["stack"] = record.stack_info
            _write(_level(record.levelno), record.getMessage(), record.name, fields)
        except Exception:
            self.handleError(record)


@functools.cache
def _level(number: int) -> str:
    """A level of the user's own counts as the standard one below it."""
    return logging.getLevelName(min(max(number // 10, 1), 5) * 10).lower()


class _RecordStream(io.RawIOBase):
    _all: list["_RecordStream"] = []  # noqa: RUF012

    def __init__(self, fd: int, level: str, logger: str) -> None:
        self._fd, self._level, self._logger = fd, level, logger
        self.name = f"<{logger.rpartition('.')[2]}>"
        self._unfinished = bytearray()
        self._all.append(self)

    @classmethod
    def end_lines(cls) -> None:
        for stream in cls._all:
            if stream._unfinished:
                stream.write(b"\n")

    def fileno(self) -> int:
        return self._fd

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with _lock:
            whole, newline, rest = bytes(data).rpartition(b"\n")
            if newline:
                lines, self._unfinished = (self._unfinished + whole).split(b"\n"), bytearray()
                for line in lines:
                    _write(self._level, line.decode(errors="replace"), self._logger, {})
            self._unfinished += rest
        return len(data)


def _as_records(fd: int, level: str, logger: str) -> io.TextIOWrapper:
    raw = _RecordStream(fd, level, logger)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
