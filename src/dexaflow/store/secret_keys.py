"""Whether the keys at hand open the stored Variables and Connections, and what to do if not."""

from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import UserError
from dexaflow.store.cipher import WrongKeyError
from dexaflow.store.database import Store
from dexaflow.store.tables import TABLES
from dexaflow.store.transaction import Transaction

_KINDS = (Variable, Connection)


def check_keys(store: Store) -> None:
    """Before any task runs, since the SDK takes a secret that fails for one that is not there."""
    try:
        with store.transaction() as tx:
            for kind in _KINDS:
                tx.all(kind)
    except WrongKeyError as error:
        raise UserError(f"{error} If that key is lost, run `dexaflow db forget-secrets`.") from None


def unreadable(tx: Transaction) -> list[tuple[type[Variable | Connection], str]]:
    """Each that no key opens, by its kind and its name."""
    found = []
    for kind in _KINDS:
        table = TABLES[kind]
        for (name,) in tx.read(table.select().with_only_columns(*table.primary_key)).all():
            try:
                tx.get(kind, name)
            except WrongKeyError:
                found.append((kind, name))
    return found


def forget(tx: Transaction, kind: type[Variable | Connection], name: str) -> None:
    (key,) = TABLES[kind].primary_key
    tx.write(TABLES[kind].delete().where(key == name))
