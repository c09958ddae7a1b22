"""The statements that fetch, save and delete records by their primary key."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

import sqlalchemy as sa
from msgspec import Struct, json
from sqlalchemy.dialects import postgresql, sqlite

from dexaflow.store.columns import Json, SafeText, UtcDateTime
from dexaflow.store.prepared import Prepared
from dexaflow.store.tables import TABLES

_LARGEST_IN_A_SET = 64 * 1024
_ODDITIES = (r"\u0000", '"0001-', '"9999-')
"""Text and times need converting only for these: NUL, and the two ends of the calendar."""


@cache
def select(kind: type[Struct]) -> Prepared:
    return Prepared(TABLES[kind].select().where(_has_key(TABLES[kind])))


@cache
def upsert(kind: type[Struct], dialect: str, as_set: bool) -> Prepared:
    table = TABLES[kind]
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    if as_set:
        insert = insert.from_select(list(table.c), _records(table, table.c))
    others = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    if not others:
        return Prepared(insert.on_conflict_do_nothing())
    return Prepared(insert.on_conflict_do_update(index_elements=table.primary_key, set_=others))


@cache
def delete(kind: type[Struct], _dialect: str, as_set: bool) -> Prepared:
    table = TABLES[kind]
    if as_set:
        keys = _records(table, table.primary_key)
        return Prepared(table.delete().where(sa.tuple_(*table.primary_key).in_(keys)))
    return Prepared(table.delete().where(_has_key(table)))


def go_as_set(records: Sequence[Struct], dialect: str) -> bool:
    """PostgreSQL takes many records several times faster as one parameter, `records`."""
    if dialect != "postgresql" or len(records) < 2:
        return False
    names = _binary(TABLES[type(records[0])])
    return all(len(getattr(it, name)) <= _LARGEST_IN_A_SET for name in names for it in records)


def _has_key(table: sa.Table) -> sa.ColumnElement[bool]:
    return sa.and_(*(column == sa.bindparam(column.name) for column in table.primary_key))


@cache
def _binary(table: sa.Table) -> list[str]:
    return [column.name for column in table.c if isinstance(column.type, sa.LargeBinary)]


def _records(table: sa.Table, columns: Iterable[sa.Column[Any]]) -> sa.Select[Any]:
    names = [str(column.name) for column in columns]
    records = sa.cast(sa.bindparam("records", type_=_Records(table, names)), sa.JSON)
    # A null of the table's row type. As a type's name, "trigger" would be PostgreSQL's own.
    no_row = sa.text(f'(SELECT its_row FROM "{table.name}" AS its_row LIMIT 0)')
    rows = sa.func.json_populate_recordset(no_row, records)
    return sa.select(*rows.table_valued(*names).c)


class _Records(sa.TypeDecorator[Sequence[Struct]]):
    """Some columns of many records, as JSON."""

    impl = sa.Text
    cache_ok = False

    def __init__(self, table: sa.Table, names: Sequence[str]) -> None:
        super().__init__()
        self._table, self._names = table, names

    def bind_processor(self, dialect: sa.Dialect) -> Any:
        columns = [self._table.c[name] for name in self._names]
        key_of = attrgetter(*self._table.primary_key.columns.keys())

        def converters(*types: type) -> dict[str, Any]:
            found = {
                str(column.name): column.type.dialect_impl(dialect).bind_processor(dialect)
                for column in columns
                if isinstance(column.type, types)
            }
            return found | {name: _as_hex for name in _binary(self._table) if name in self._names}

        needed, for_oddities = converters(Json), converters(Json, SafeText, UtcDateTime)

        def encode(records: Sequence[Struct]) -> str:
            # One statement cannot change a row twice.
            last = {key_of(record): record for record in records}.values()
            with suppress(UnicodeError):
                text = _as_json(last, self._names, needed)
                if not any(oddity in text for oddity in _ODDITIES):
                    return text
            return _as_json(last, self._names, for_oddities)

        return encode


def _as_json(records: Iterable[Struct], names: Sequence[str], converters: dict[str, Any]) -> str:
    rows = [
        {name: value for name in names if (value := getattr(record, name)) is not None}
        for record in records
    ]
    for name, convert in converters.items():
        for row in rows:
            if name in row:
                row[name] = convert(row[name])
    return json.encode(rows).decode()


def _as_hex(value: bytes) -> str:
    return rf"\x{value.hex()}"
