"""The Variables or the Connections of a running Dexaflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

import msgspec

from dexaflow.client.rest import Client
from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import ConflictError, NotFoundError, UserError

R = TypeVar("R", bound=msgspec.Struct)


class Existing(StrEnum):
    """What to do with a name that is taken."""

    OVERWRITE = "overwrite"
    SKIP = "skip"
    FAIL = "fail"


@dataclass(frozen=True)
class Kind(Generic[R]):
    record: type[R]
    plural: str
    name_field: str
    """What the API calls the record's first field."""

    def name_of(self, record: R) -> str:
        name: str = msgspec.structs.astuple(record)[0]
        return name

    def to_api(self, record: R) -> dict[str, Any]:
        fields = msgspec.structs.asdict(record)
        return {self.name_field: fields.pop(self.record.__struct_fields__[0]), **fields}

    def from_api(self, view: dict[str, Any]) -> R:
        named = view | {self.record.__struct_fields__[0]: view[self.name_field]}
        return msgspec.convert(named, self.record)

    def missing(self, name: str) -> NotFoundError:
        return NotFoundError(f"There is no {self.record.__name__} {name!r}.")


VARIABLES = Kind(Variable, "variables", "key")
CONNECTIONS = Kind(Connection, "connections", "connection_id")


class RemoteSecrets(Generic[R]):
    def __init__(self, client: Client, kind: Kind[R]) -> None:
        self._client = client
        self._kind: Kind[R] = kind
        self._path = f"/api/v2/{kind.plural}"

    def all(self, *, reveal: bool = False) -> list[R]:
        if reveal:
            return self._revealed(None)
        return list(map(self._kind.from_api, self._client.each(self._kind.plural, self._path)))

    def get(self, name: str, *, reveal: bool = False) -> R:
        if not reveal:
            return self._kind.from_api(self._client.get(self._path + "/{}", name))
        if not (found := self._revealed(name)):
            raise self._kind.missing(name)
        return found[0]

    def put(self, records: Sequence[R], existing: Existing) -> list[str]:
        """Gives the names that it wrote."""
        entities = list(map(self._kind.to_api, records))
        return create_in_bulk(self._client, self._path, entities, existing)

    def delete(self, name: str) -> None:
        self._client.delete(self._path + "/{}", name)

    def _revealed(self, name: str | None) -> list[R]:
        found = self._client.post("/api/v2/admin/reveal/{}", self._kind.plural, name=name)
        return [msgspec.convert(each, self._kind.record) for each in found]


def create_in_bulk(
    client: Client, path: str, entities: Sequence[dict[str, Any]], existing: Existing
) -> list[str]:
    action = {"action": "create", "entities": entities, "action_on_existence": existing}
    outcome = client.patch(path, body={"actions": [action]})["create"]
    for error in outcome["errors"]:
        raise (ConflictError if error["status_code"] == 409 else UserError)(error["error"])
    return list(outcome["success"])
