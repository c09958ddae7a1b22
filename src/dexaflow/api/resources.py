"""Creating, changing and deleting by name: what Variables, Connections and pools have alike."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from msgspec import Struct
from pydantic import AfterValidator

from dexaflow.api.bulk import BulkBody, Create, Delete, Step, Update, run_bulk
from dexaflow.api.call import Call
from dexaflow.api.inputs import Body
from dexaflow.api.views import Json
from dexaflow.model.changes import Changes
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.scheduler.batch import Batch
from dexaflow.store import Transaction

R = TypeVar("R", bound=Struct)


def _no_team(name: str | None) -> None:
    if name is not None:
        raise ValueError("there are no teams, so team_name must be null")


class Teamless(Body):
    team_name: Annotated[str | None, AfterValidator(_no_team)] = None


def save_secret(batch: Batch, record: Struct) -> None:
    changes = Changes()
    changes.save(record)
    batch.change_secrets(changes)


def delete_secret(batch: Batch, record: Struct) -> None:
    changes = Changes()
    changes.delete(record)
    batch.change_secrets(changes)


@dataclass(frozen=True)
class Resource(Generic[R]):
    kind: type[R]
    name_field: str
    """Of a body."""
    build: Callable[[str, Json, R | None], R]
    """From its name, the other fields that were given, and the record that it replaces."""
    save: Callable[[Batch, R], object] = save_secret
    remove: Callable[[Batch, R], object] = delete_secret

    def find(self, tx: Transaction, name: str) -> R:
        if (record := tx.get(self.kind, name)) is None:
            raise NotFoundError(f"{self._subject(name)} was not found")
        return record

    def create(self, call: Call, body: Body) -> R:
        def change(batch: Batch) -> R:
            self._refuse_existing(batch, self._name(body))
            return self.write(batch, self._name(body), body)

        return call.edit(change)

    def update(self, call: Call, name: str, body: Body, mask: Collection[str] | None) -> R:
        if (named := self._name(body)) not in (name, None):
            raise UserError(f"The body names {named!r} and the URL {name!r}. It cannot be renamed.")

        def change(batch: Batch) -> R:
            self.find(batch.transaction, name)
            return self.write(batch, name, body, mask)

        return call.edit(change)

    def delete(self, call: Call, name: str) -> None:
        call.edit(lambda batch: self.remove(batch, self.find(batch.transaction, name)))

    def bulk(self, call: Call, body: BulkBody[Any]) -> Json:
        """In one commit."""

        def change(batch: Batch) -> Json:
            plan = partial(self._plan, batch)
            return run_bulk(body, dict.fromkeys(("create", "update", "delete"), plan))

        return call.edit(change)

    def write(self, batch: Batch, name: str, body: Body, mask: Collection[str] | None = None) -> R:
        """What the body does not give, or the mask leaves out, stays as it is."""
        given = body.model_dump(by_alias=True, exclude_unset=True, exclude={self.name_field})
        fields = {
            key: value
            for key, value in given.items()
            if key in self.kind.__struct_fields__ and (not mask or key in mask)
        }
        record = self.build(name, fields, batch.transaction.get(self.kind, name))
        self.save(batch, record)
        return record

    def _plan(
        self, batch: Batch, entity: Any, action: Create[Any] | Update[Any] | Delete[Any]
    ) -> Step:
        name = entity if isinstance(entity, str) else self._name(entity)
        if not isinstance(action, Create):
            record = self.find(batch.transaction, name)
        elif action.action_on_existence == "fail":
            self._refuse_existing(batch, name)
        elif action.action_on_existence == "skip" and batch.transaction.get(self.kind, name):
            return list

        def step() -> list[str]:
            if isinstance(action, Delete):
                self.remove(batch, record)
            else:
                self.write(batch, name, entity, getattr(action, "update_mask", None))
            return [name]

        return step

    def _refuse_existing(self, batch: Batch, name: str) -> None:
        if batch.transaction.get(self.kind, name):
            raise ConflictError(f"{self._subject(name)} already exists")

    def _name(self, body: Body) -> Any:
        return getattr(body, self.name_field)

    def _subject(self, name: str) -> str:
        return f"The {self.kind.__name__} with {self.name_field}: `{name}`"
