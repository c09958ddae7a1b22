"""Users' values, as data that can be stored and shown."""

from collections.abc import Mapping, Set
from datetime import UTC, date, datetime, timedelta
from enum import Enum
from typing import Any

from airflow.sdk.definitions._internal.types import is_arg_set

from dexaflow.model.spec import ParamSpec


def moment(value: datetime | None) -> datetime | None:
    """The standard library's type, in place of pendulum's."""
    if value is None:
        return None
    utc = value.astimezone(UTC)
    return datetime(*utc.timetuple()[:6], utc.microsecond, tzinfo=UTC)


def span(value: timedelta | float | None) -> timedelta | None:
    if value is None:
        return None
    return timedelta(seconds=value.total_seconds() if isinstance(value, timedelta) else value)


def word(value: object) -> str:
    """Exactly a `str`, and one that can be encoded. Of a string enum, that is its value."""
    return (value if isinstance(value, str) else str(value)).encode(errors="replace").decode()


def text(value: object) -> str | None:
    return None if value is None else word(value)


def plain(value: Any) -> Any:
    """JSON data. What has no such form is named."""
    match value:
        case Enum():
            return plain(value.value)
        case None | bool():
            return value
        case int() | float():
            return int(value) if isinstance(value, int) else float(value)
        case Mapping():
            return {word(key): plain(item) for key, item in value.items()}
        case Set():
            return sorted(map(plain, value), key=str)
        case list() | tuple():
            return [plain(item) for item in value]
        case date():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case _ if callable(value):
            return f"<callable {getattr(value, '__qualname__', type(value).__qualname__)}>"
    return text(value)


def describe_params(params: Any) -> dict[str, ParamSpec]:
    return {word(name): _param(params.get_param(name)) for name in params}


def _param(param: Any) -> ParamSpec:
    given = is_arg_set(param.value)
    return ParamSpec(
        plain(param.value) if given else None, given, text(param.description), plain(param.schema)
    )
