"""Saving, deleting and fetching records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec import Struct

from dexaflow.model.changes import Changes
from dexaflow.store import by_key, statistics
from dexaflow.store.pipeline import Pipeline
from dexaflow.store.prepared import Plans, Prepared, Values, run
from dexaflow.store.tables import TABLES, metadata

R = TypeVar("R", bound=Struct)
Parameters = Values | Sequence[Values] | None

_BEGIN = {
    # A deferred SQLite transaction fails, and does not wait, if another writer got in first.
    "sqlite": Prepared(sa.text("BEGIN IMMEDIATE")),
    # PostgreSQL keeps its plans, also for foreign keys, and the tables of active work swing from
    # empty to large faster than it takes notice.
    "postgresql": Prepared(sa.text("BEGIN; SET LOCAL enable_seqscan = off")),
}
_COMMIT = Prepared(sa.text("COMMIT"))


class Transaction:
    """Reads see what is committed, and its own writes. It takes no lock before its first write."""

    def __init__(
        self,
        connect: Callable[[], sa.Connection],
        plans: Plans,
        guard: Callable[["Transaction"], None] | None = None,
    ) -> None:
        self._connect = connect
        self._plans = plans
        self._open: sa.Connection | None = None
        self._guard = guard
        self._pipeline: Pipeline | None = None
        self.has_begun = False

    @property
    def dialect(self) -> str:
        return self._plans.dialect.name

    @property
    def _connection(self) -> sa.Connection:
        """Taken when it is first needed, since many of the scheduler's turns need none."""
        self._open = self._open or self._connect()
        if self._pipeline:
            self._pipeline.catch_up()
        return self._open

    def begin(self) -> None:
        if self.has_begun:
            return
        self.rows(_BEGIN[self.dialect])
        self.has_begun = True
        if self._guard:
            self._guard(self)

    @property
    def can_run_ahead(self) -> bool:
        return self.dialect == "postgresql"

    @contextmanager
    def running_ahead(self) -> Iterator[None]:
        """If it can, saving and deleting are waited for only by a read, or at the end.

        The block ends with the error of a write that failed, whatever it has made of that.
        """
        pipeline = self._pipeline = Pipeline()
        try:
            yield
        finally:
            self._pipeline = None
            pipeline.catch_up()
            if pipeline.failure:
                raise pipeline.failure from None

    def commit(self) -> None:
        if self.has_begun:
            # If SQLAlchemy's `commit()` fails, it rolls nothing back, and SQLite keeps its lock.
            self.rows(_COMMIT)

    def close(self) -> None:
        """Undoes what was not committed."""
        if self._open:
            self._open.close()

    def rows(self, statement: Prepared, values: Values | None = None) -> list[list[Any]]:
        return run(self._connection, self._plans[statement], [values or {}])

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
        names = _key_names(kind)
        rows = self.rows(by_key.select(kind), dict(zip(names, key, strict=True)))
        return record_from(kind, rows[0]) if rows else None

    def all(
        self,
        kind: type[R],
        statement: sa.Executable | Prepared | None = None,
        values: Values | None = None,
    ) -> list[R]:
        """The records that a statement selects, which starts with all their columns in order."""
        query = _select_all(kind) if statement is None else statement
        rows = self.rows(query, values) if isinstance(query, Prepared) else self.read(query, values)
        return [record_from(kind, row) for row in rows]

    def first(
        self, kind: type[R], statement: sa.Executable, parameters: Parameters = None
    ) -> R | None:
        row = self.read(statement, parameters).first()
        return None if row is None else record_from(kind, row)

    def save(self, *records: Struct) -> None:
        """Insert each, or overwrite the one with its key. Parents go before their children."""
        for group in _by_kind(records):
            self._write(by_key.saving(group, self.dialect))
            if upkeep := statistics.upkeep_after(group, self.dialect):
                self._write(upkeep)

    def delete(self, *records: Struct) -> None:
        for group in reversed(_by_kind(records)):
            self._write(by_key.deleting(group, self.dialect))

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
        for group in _by_kind(changes.saved):
            for record in group:
                with watch(record):
                    self.save(record)

    def _write(self, write: by_key.Write) -> None:
        self.begin()
        plan = self._plans[write.statement]
        if self._pipeline and self._open and self.can_run_ahead:
            self._pipeline.send(self._open, plan, write.each)
        else:
            run(self._connection, plan, write.each)


def record_from(kind: type[R], row: Iterable[Any]) -> R:
    """The record whose columns start this row."""
    return kind(**dict(zip(kind.__struct_fields__, row, strict=False)))


def _by_kind(records: Iterable[Struct]) -> list[list[Struct]]:
    groups = defaultdict(list)
    for record in records:
        groups[type(record)].append(record)
    return [groups[kind] for kind in sorted(groups, key=_depth)]


@cache
def _depth(kind: type[Struct]) -> int:
    return metadata.sorted_tables.index(TABLES[kind])


@cache
def _key_names(kind: type[Struct]) -> list[str]:
    return TABLES[kind].primary_key.columns.keys()


@cache
def _select_all(kind: type[Struct]) -> Prepared:
    return Prepared(TABLES[kind].select())
