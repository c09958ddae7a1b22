"""Saving, deleting and fetching records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy.dialects import postgresql, sqlite

from dexaflow.model.changes import Changes
from dexaflow.store.tables import TABLES, metadata

R = TypeVar("R", bound=Struct)
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


class Transaction:
    """Reads see what is committed, and its own writes. It takes no lock before its first write."""

    def __init__(
        self, connection: sa.Connection, guard: Callable[["Transaction"], None] | None = None
    ) -> None:
        self._connection = connection
        self._guard = guard
        self.has_begun = False

    @property
    def dialect(self) -> str:
        return self._connection.dialect.name

    def begin(self) -> None:
        if self.has_begun:
            return
        # A deferred SQLite transaction fails, and does not wait, if another writer got in first.
        self._connection.exec_driver_sql("BEGIN IMMEDIATE" if self.dialect == "sqlite" else "BEGIN")
        self.has_begun = True
        if self._guard:
            self._guard(self)

    def read(
        self, statement: sa.Executable, parameters: Parameters = None
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return self._connection.execute(statement, parameters)

    def write(
        self, statement: sa.Executable, parameters: Parameters = None
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        self.begin()
        return self._connection.execute(statement, parameters)

    def get(self, kind: type[R], *key: object) -> R | None:
        """By primary key."""
        names = TABLES[kind].primary_key.columns.keys()
        return self.first(kind, _select_by_key(kind), dict(zip(names, key, strict=True)))

    def all(
        self, kind: type[R], statement: sa.Executable | None = None, parameters: Parameters = None
    ) -> list[R]:
        """The records that a statement selects, which starts with all their columns in order."""
        rows = self.read(TABLES[kind].select() if statement is None else statement, parameters)
        return [record_from(kind, row) for row in rows]

    def first(
        self, kind: type[R], statement: sa.Executable, parameters: Parameters = None
    ) -> R | None:
        row = self.read(statement, parameters).first()
        return None if row is None else record_from(kind, row)

    def save(self, *records: Struct) -> None:
        """Insert each, or overwrite the one with its key. Parents go before their children."""
        for kind, group in _by_kind(records):
            self.write(_upsert(kind, self.dialect), [structs.asdict(record) for record in group])

    def delete(self, *records: Struct) -> None:
        for kind, group in reversed(_by_kind(records)):
            names = TABLES[kind].primary_key.columns.keys()
            keys = [{name: getattr(record, name) for name in names} for record in group]
            self.write(_delete_by_key(kind), keys)

    def apply(
        self,
        changes: Changes,
        watch: Callable[[Struct], AbstractContextManager[None]] | None = None,
    ) -> None:
        """With `watch`, each record is saved by itself, inside the context that it gives."""
        self.delete(*changes.deleted)
        if watch is None:
            self.save(*changes.saved)
            return
        for _, group in _by_kind(changes.saved):
            for record in group:
                with watch(record):
                    self.save(record)


def record_from(kind: type[R], row: Iterable[Any]) -> R:
    """The record whose columns start this row."""
    return kind(**dict(zip(kind.__struct_fields__, row, strict=False)))


def _by_kind(records: Iterable[Struct]) -> list[tuple[type[Struct], list[Struct]]]:
    groups = defaultdict(list)
    for record in records:
        groups[type(record)].append(record)
    return sorted(groups.items(), key=lambda group: _depth(group[0]))


@cache
def _depth(kind: type[Struct]) -> int:
    return metadata.sorted_tables.index(TABLES[kind])


def _has_key(table: sa.Table) -> sa.ColumnElement[bool]:
    return sa.and_(*(column == sa.bindparam(column.name) for column in table.primary_key))


@cache
def _select_by_key(kind: type[Struct]) -> sa.Executable:
    return TABLES[kind].select().where(_has_key(TABLES[kind]))


@cache
def _delete_by_key(kind: type[Struct]) -> sa.Executable:
    return TABLES[kind].delete().where(_has_key(TABLES[kind]))


@cache
def _upsert(kind: type[Struct], dialect: str) -> sa.Executable:
    table = TABLES[kind]
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    others = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    if not others:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
