"""A log is NDJSON, each line in the shape that Airflow's log API gives its UI."""

from datetime import datetime

from msgspec import Struct, json

STDOUT = "task.stdout"
STDERR = "task.stderr"
OURS = "dexaflow"
"""The logger of what Dexaflow itself has to tell about an execution, such as a signal."""

# A provider passes on the output of the programs that it runs, such as a virtualenv task's prints.
_OPERATOR_LOGGERS = ("airflow.task", "task.", "airflow.providers.")
_SDK_LOGGERS = ("task", "airflow", "py.warnings")
# Every failure of a Python task comes through these, which say nothing about it.
_ROUTINE_FRAMES = ("/airflow/sdk/", "/airflow/providers/standard/operators/python.py")
_FOLD_MARKERS = ("::group::", "::endgroup::")


class Frame(Struct, frozen=True, omit_defaults=True):
    filename: str = ""
    lineno: int = 0
    name: str = ""
    line: str | None = None


class ErrorDetail(Struct, frozen=True):
    """One exception of a chain, the last one raised first."""

    exc_type: str
    exc_value: str
    is_cause: bool = False
    frames: tuple[Frame, ...] = ()


class LogLine(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A stored line may have more keys: those that a structured logger was given."""

    timestamp: datetime
    level: str
    """In lower case."""
    event: str
    logger: str | None = None
    error_detail: tuple[ErrorDetail, ...] = ()

    @property
    def is_chatter(self) -> bool:
        """Whether it is the SDK's routine talk, and not the task's own output or a problem."""
        is_routine = self.level in ("debug", "info") and self.is_airflows
        return is_routine or self.event.startswith(_FOLD_MARKERS)

    @property
    def is_airflows(self) -> bool:
        """Whether Airflow's own code said it, and not a provider's or the user's."""
        logger = self.logger or "task"
        if logger.startswith(_OPERATOR_LOGGERS):
            return False
        return logger in _SDK_LOGGERS or logger.startswith("airflow.")

    def encode(self) -> bytes:
        """With its newline."""
        return json.encode(self) + b"\n"


_decoder = json.Decoder(LogLine)


def decode_lines(data: bytes) -> list[LogLine]:
    return _decoder.decode_lines(data)


def describe(line: LogLine) -> str:
    """Its text, and the traceback that it carries."""
    parts = [line.event]
    for error in reversed(line.error_detail):
        for frame in error.frames:
            if any(part in frame.filename for part in _ROUTINE_FRAMES):
                continue
            parts.append(f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}')
            if frame.line:
                parts.append(f"    {frame.line}")
        parts.append(f"{error.exc_type}: {error.exc_value}")
    return "\n".join(parts)
