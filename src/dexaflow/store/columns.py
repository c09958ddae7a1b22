"""How Python values lie in columns, the same way on both databases."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from sqlalchemy import DateTime, Dialect, Text, TypeDecorator

from dexaflow.store.cipher import Cipher

# A column type is told only its dialect, of which each store's engine has its own instance.
CIPHERS: WeakKeyDictionary[Dialect, Cipher] = WeakKeyDictionary()

_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")


class UtcDateTime(TypeDecorator[datetime]):
    """An aware time, always read back in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    # Each is one step in place of a decorator's three, since most of a row's cost is in its times.

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any]:
        if dialect.name == "sqlite":
            return lambda moment: moment and _as_text(moment)
        return lambda moment: moment and moment.astimezone(UTC)

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Any]:
        if dialect.name == "sqlite":
            return lambda text: text and datetime.fromisoformat(text + "Z")
        return lambda moment: moment and moment.astimezone(UTC)


def _as_text(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(" ", "microseconds").removesuffix("+00:00")


class SafeText(TypeDecorator[str]):
    """Text from users. PostgreSQL cannot hold NUL, nor either database half a surrogate pair."""

    impl = Text
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any]:
        return lambda text: text and _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


class Json(TypeDecorator[Any]):
    """A typed value as JSON text, which keeps the order of keys."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any = Any) -> None:
        super().__init__()
        self.shape = shape

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._decoder.decode(value)

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self.shape)


class Encrypted(Json):
    """A typed value, encrypted. As MessagePack, which unlike JSON keeps an infinite time-out."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else CIPHERS[dialect].encrypt(msgspec.msgpack.encode(value))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        return msgspec.msgpack.decode(CIPHERS[dialect].decrypt(value), type=self.shape)
