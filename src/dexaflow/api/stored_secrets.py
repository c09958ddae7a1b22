"""What the API does with Variables or Connections, for a workspace whose Lite is not running."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Generic

from dexaflow.api.secrets import (
    connection_keeping_secrets,
    masked_connection,
    masked_variable,
    variable_keeping_secrets,
)
from dexaflow.client.secrets import Existing, Kind, R
from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import ConflictError
from dexaflow.scheduler.local_state import WorkspaceState
from dexaflow.store import Transaction
from dexaflow.workspace import find_workspace


class StoredSecrets(Generic[R]):
    def __init__(self, path: Path, kind: Kind[R]) -> None:
        self._workspace = find_workspace(path)
        self._kind: Kind[R] = kind

    def all(self, *, reveal: bool = False) -> list[R]:
        with self._transaction() as tx:
            records = sorted(tx.all(self._kind.record), key=self._kind.name_of)
        return records if reveal else list(map(self._masked, records))

    def get(self, name: str, *, reveal: bool = False) -> R:
        with self._transaction() as tx:
            record = self._find(tx, name)
        return record if reveal else self._masked(record)

    def put(self, records: Sequence[R], existing: Existing) -> list[str]:
        written = []
        with self._transaction() as tx:
            tx.begin()
            for record in records:
                name = self._kind.name_of(record)
                old = tx.get(self._kind.record, name)
                if old and existing is Existing.FAIL:
                    raise ConflictError(f"The {type(old).__name__} {name!r} already exists.")
                if not old or existing is Existing.OVERWRITE:
                    tx.save(self._keeping_secrets(record, old))
                    written.append(name)
        return written

    def delete(self, name: str) -> None:
        with self._transaction() as tx:
            tx.delete(self._find(tx, name))

    def _find(self, tx: Transaction, name: str) -> R:
        if not (record := tx.get(self._kind.record, name)):
            raise self._kind.missing(name)
        return record

    def _keeping_secrets(self, new: Any, old: Any) -> Variable | Connection:
        if isinstance(new, Variable):
            return variable_keeping_secrets(new, old, self._workspace.settings)
        return connection_keeping_secrets(new, old)

    def _masked(self, record: Any) -> Any:
        if isinstance(record, Variable):
            return masked_variable(record, self._workspace.settings)
        # No runtime is there to say which fields its providers hide.
        return masked_connection(record, self._workspace.settings, lambda _: False)

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        state = WorkspaceState(self._workspace.root)
        with closing(state.open_store()) as store, store.transaction() as tx:
            yield tx
