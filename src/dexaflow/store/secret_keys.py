"""Whether the keys at hand open what the store has encrypted, and what to do if not."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Struct, msgpack

from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import UserError
from dexaflow.model.run import TaskInstance, Trigger
from dexaflow.store.cipher import WrongKeyError
from dexaflow.store.database import Store
from dexaflow.store.tables import TABLES
from dexaflow.store.transaction import Transaction

_KINDS: tuple[type[Struct], ...] = (Variable, Connection, Trigger)
_NO_CLASS = "lost_with_the_secret_key"


class Lost(NamedTuple):
    kind: type[Struct]
    key: Any
    name: str


def check_keys(store: Store, way_out: str = "dexaflow db forget-secrets") -> None:
    """Before any task runs, since the SDK takes a secret that fails for one that is not there."""
    try:
        with store.transaction() as tx:
            for kind in _KINDS:
                tx.all(kind)
    except WrongKeyError as error:
        raise UserError(f"{error} If that key is lost, run `{way_out}`.") from None


def unreadable(tx: Transaction) -> list[Lost]:
    found = []
    for kind in _KINDS:
        table = TABLES[kind]
        for (key,) in tx.read(table.select().with_only_columns(*table.primary_key)).all():
            try:
                tx.get(kind, key)
            except WrongKeyError:
                found.append(Lost(kind, key, f"{kind.__name__} {_name(tx, kind, key)}"))
    return found


def forget(tx: Transaction, lost: Lost) -> None:
    """A deferred task gets a trigger that cannot be loaded, and so fails or is retried."""
    if lost.kind is Trigger:
        nothing, now = msgpack.encode({}), datetime.now(UTC)
        tx.save(Trigger(try_id=lost.key, classpath=_NO_CLASS, kwargs=nothing, created_at=now))
    else:
        (key,) = TABLES[lost.kind].primary_key
        tx.write(TABLES[lost.kind].delete().where(key == lost.key))


def _name(tx: Transaction, kind: type[Struct], key: Any) -> str:
    instance = tx.get(TaskInstance, key) if kind is Trigger else None
    return f"of {instance.dag_id}.{instance.task_id}" if instance else str(key)
