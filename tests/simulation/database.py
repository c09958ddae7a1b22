"""The real store on SQLite in memory, with commits that can go wrong."""

import sqlite3
from contextlib import contextmanager
from enum import StrEnum

from sqlalchemy.pool import StaticPool

from dexaflow.store import Store, StoreError
from dexaflow.store.tables import metadata

_CHILDREN_FIRST = metadata.sorted_tables[::-1]


class Crash(BaseException):
    """The process ends here, so nothing may catch it."""


class PlantedError(Exception):
    """Stands for a bug of ours, which the scheduler must survive."""


class CommitFault(StrEnum):
    FAILS = "the commit fails"
    LIES = "the commit holds, but reports failure"
    CRASH_BEFORE = "the process dies before the commit"
    CRASH_AFTER = "the process dies after the commit"


class Database:
    """One serves many seeds, since making the tables and compiling statements cost the most."""

    def __init__(self):
        self._connection = sqlite3.connect(":memory:", cached_statements=1000)
        self.store = Store(
            "sqlite://", ["simulation"], creator=lambda: self._connection, poolclass=StaticPool
        )
        self.store.migrate()

    def reset(self):
        for table in _CHILDREN_FIRST:
            self._connection.execute(f'DELETE FROM "{table.name}"')

    def rows(self, sql, *parameters):
        """Straight from SQLite, so that no check leans on the code that it checks."""
        return self._connection.execute(sql, parameters).fetchall()

    def values(self, sql, *parameters):
        return [value for (value,) in self.rows(sql, *parameters)]


class FaultyStore:
    """What one scheduler sees of the database."""

    def __init__(self, database, next_fault, on_commit):
        self._store = database.store
        self._next_fault = next_fault
        self._on_commit = on_commit

    @contextmanager
    def transaction(self, guard=None):
        with self._store.transaction(guard) as transaction:
            yield transaction
            fault = self._next_fault() if transaction.has_begun else None
            if fault is CommitFault.FAILS:
                raise StoreError(fault)
            if fault is CommitFault.CRASH_BEFORE:
                raise Crash
        if transaction.has_begun:
            self._on_commit()
        if fault is CommitFault.LIES:
            raise StoreError(fault)
        if fault is CommitFault.CRASH_AFTER:
            raise Crash
