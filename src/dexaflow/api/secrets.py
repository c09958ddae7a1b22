"""Variables and Connections as people see them, and the way back from that to what is stored."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import structs

from dexaflow.model.data import Connection, Variable
from dexaflow.model.masking import MASK, is_sensitive
from dexaflow.model.settings import Settings


def masked_variable(variable: Variable, settings: Settings) -> Variable:
    is_secret = partial(is_sensitive, settings=settings)
    if (value := _structure(variable.value)) is not None:
        shown = json.dumps(_hidden(value, is_secret, is_secret(variable.key)))
    else:
        shown = _hidden(variable.value, is_secret, is_secret(variable.key))
    return structs.replace(variable, value=shown)


def masked_connection(
    connection: Connection, settings: Settings, is_secret_field: Callable[[str], bool]
) -> Connection:
    """`is_secret_field` knows the keys of extras that providers' forms treat as passwords."""

    def is_secret(name: str) -> bool:
        return is_sensitive(name, settings) or is_secret_field(name)

    if (extra := _structure(connection.extra)) is not None:
        shown: str | None = json.dumps(_hidden(extra, is_secret, False))
    else:
        shown = connection.extra and MASK
    password = _hidden(connection.password or None, is_secret, is_secret("password"))
    return structs.replace(connection, password=password, extra=shown)


def variable_keeping_secrets(new: Variable, old: Variable | None, settings: Settings) -> Variable:
    """What was shown as a mask, and has come back as one, keeps its stored value."""
    if old and MASK in (masked_variable(old, settings).value or ""):
        return structs.replace(new, value=_unmasked(new.value, old.value))
    return new


def connection_keeping_secrets(new: Connection, old: Connection | None) -> Connection:
    if old is None:
        return new
    password, extra = _unmasked(new.password, old.password), _unmasked(new.extra, old.extra)
    return structs.replace(new, password=password, extra=extra)


def _unmasked(given: str | None, stored: str | None) -> str | None:
    if given == MASK and stored is not None:
        return stored
    new, old = _structure(given), _structure(stored)
    if new is None or old is None or (merged := _restored(new, old)) == new:
        return given
    return stored if merged == old else json.dumps(merged)


def _structure(text: str | None) -> dict[str, Any] | list[Any] | None:
    try:
        value = json.loads(text or "")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _hidden(value: Any, is_secret: Callable[[str], bool], hides: bool, depth: int = 100) -> Any:
    """Its shape stays, so that a part of it can be edited."""
    if depth and isinstance(value, dict):
        return {
            key: _hidden(item, is_secret, hides or is_secret(key), depth - 1)
            for key, item in value.items()
        }
    if depth and isinstance(value, list):
        return [_hidden(item, is_secret, hides, depth - 1) for item in value]
    return MASK if (hides or not depth) and value is not None else value


def _restored(new: Any, old: Any, depth: int = 101) -> Any:
    if depth and isinstance(new, dict) and isinstance(old, dict):
        return {key: _restored(item, old.get(key, item), depth - 1) for key, item in new.items()}
    if depth and isinstance(new, list) and isinstance(old, list):
        pairs = zip(new, old, strict=False)
        return [_restored(*pair, depth - 1) for pair in pairs] + new[len(old) :]
    return old if new == MASK else new
