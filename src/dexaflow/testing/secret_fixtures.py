"""What the fixtures for Variables and Connections give: mappings that a test writes to."""

import json
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import msgspec

from dexaflow.model.connection_uri import connection_from_uri
from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import UserError
from dexaflow.runtime.inline import secrets


class _Secrets(MutableMapping[str, Any]):
    _records: dict[str, Any]
    _prefix: str

    def __init__(self, unset: Callable[[str], None]) -> None:
        """`unset` hides an environment variable, which Airflow would read first."""
        self._unset = unset

    def __getitem__(self, key: str) -> Any:
        return self._records[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._unset(f"{self._prefix}{key.upper()}")
        self._records[key] = self._record(key, value)

    def __delitem__(self, key: str) -> None:
        del self._records[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def _record(self, key: str, value: Any) -> object:
        raise NotImplementedError


class Variables(_Secrets):
    """What is not text is kept as JSON. Reading gives the text."""

    _records, _prefix = secrets.variables, "AIRFLOW_VAR_"

    def __getitem__(self, key: str) -> str | None:
        return secrets.variables[key].value

    def _record(self, key: str, value: Any) -> Variable:
        return Variable(key=key, value=value if isinstance(value, str) else json.dumps(value))


class Connections(_Secrets):
    """It takes a URI, a dict of fields, or Airflow's `Connection`."""

    _records, _prefix = secrets.connections, "AIRFLOW_CONN_"

    def _record(self, key: str, value: Any) -> Connection:
        if isinstance(value, str):
            return connection_from_uri(key, value)
        names = Connection.__struct_fields__
        given = value if isinstance(value, Mapping) else {n: getattr(value, n, None) for n in names}
        fields = {**given, "conn_id": key, "conn_type": given.get("conn_type") or "generic"}
        if isinstance(fields.get("extra"), Mapping):
            fields["extra"] = json.dumps(fields["extra"])
        try:
            if unknown := fields.keys() - names:
                raise msgspec.ValidationError(f"unknown field {min(unknown)!r}")
            return msgspec.convert(fields, Connection, strict=False)
        except msgspec.ValidationError as error:
            raise UserError(f"The Connection {key!r} is not valid: {error}.") from None
