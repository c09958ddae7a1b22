"""The server's own log, on standard error: plain lines for a person, or JSON for a machine."""

import logging
from datetime import UTC, datetime
from enum import StrEnum

from msgspec import json

from dexaflow.cli.terminal import printable


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def start_logging(format: LogFormat, level: LogLevel) -> None:
    """Requests are logged only at `debug`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if format is LogFormat.JSON else _Text())
    number = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=max(number, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("dexaflow").setLevel(number)
    if level is LogLevel.DEBUG:
        logging.getLogger("uvicorn.access").setLevel(logging.INFO)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = printable(super().format(record)).replace("\n", "\n" + " " * 11)
        return f"{self.formatTime(record, '%H:%M:%S')} {message}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "timestamp": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage().encode(errors="replace").decode(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.encode(entry).decode()
