"""The statements that fetch, save and delete records by their primary key.

PostgreSQL takes many records several times faster as one set, which is a parameter of JSON.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import Struct, json, structs
from sqlalchemy.dialects import postgresql, sqlite

from dexaflow.store.columns import Encrypted, Json
from dexaflow.store.prepared import Prepared, Values
from dexaflow.store.tables import TABLES

_LARGEST_IN_A_SET = 64 * 1024
_NEEDS_CONVERTING = (r"\u0000", '"0001-', '"9999-')
"""NUL, and the two ends of the calendar. All else is stored as JSON spells it."""


class Write(NamedTuple):
    statement: Prepared
    each: Sequence[Values]


@cache
def select(kind: type[Struct]) -> Prepared:
    return Prepared(TABLES[kind].select().where(_has_key(TABLES[kind])))


def saving(records: Sequence[Struct], dialect: str) -> Write:
    """Of records of one kind."""
    table = TABLES[type(records[0])]
    if as_set := _as_set(table, records, dialect):
        return Write(_upsert(table, dialect, is_set=True), [as_set])
    return Write(_upsert(table, dialect, is_set=False), list(map(structs.asdict, records)))


def deleting(records: Sequence[Struct], dialect: str) -> Write:
    table = TABLES[type(records[0])]
    if len(table.primary_key) == 1 and (as_set := _as_set(table, records, dialect)):
        return Write(_delete(table, is_set=True), [as_set])
    return Write(_delete(table, is_set=False), list(map(structs.asdict, records)))


@cache
def _upsert(table: sa.Table, dialect: str, *, is_set: bool) -> Prepared:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    if is_set:
        insert = insert.from_select(list(table.c), _rows_of_set(table, table.c))
    others = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    if not others:
        return Prepared(insert.on_conflict_do_nothing())
    return Prepared(insert.on_conflict_do_update(index_elements=table.primary_key, set_=others))


@cache
def _delete(table: sa.Table, *, is_set: bool) -> Prepared:
    if not is_set:
        return Prepared(table.delete().where(_has_key(table)))
    (key,) = table.primary_key
    # A join that was planned while the table was small would compare each row with each key.
    keys = sa.func.array(_rows_of_set(table, [key]).scalar_subquery())
    return Prepared(table.delete().where(key == sa.any_(keys)))


def _has_key(table: sa.Table) -> sa.ColumnElement[bool]:
    return sa.and_(*(column == sa.bindparam(column.name) for column in table.primary_key))


def _rows_of_set(table: sa.Table, columns: Iterable[sa.Column[Any]]) -> sa.Select[Any]:
    binary = _binary(table)
    declared = [sa.column(it.name, sa.Text if it.name in binary else it.type) for it in columns]
    records = sa.cast(sa.bindparam("records", type_=sa.Text), sa.JSON)
    rows = sa.func.json_to_recordset(records).table_valued(*declared)
    return sa.select(
        *(
            sa.func.decode(it, sa.literal_column("'base64'")) if it.name in binary else it
            for it in rows.render_derived(with_types=True).c
        )
    )


def _as_set(table: sa.Table, records: Sequence[Struct], dialect: str) -> Values | None:
    """None if they must go one by one."""
    if dialect != "postgresql" or len(records) < 2 or not _is_plain(table):
        return None
    for name in _binary(table):
        if max(map(len, map(attrgetter(name), records))) > _LARGEST_IN_A_SET:
            return None
    # One statement cannot change a row twice.
    keys = map(attrgetter(*table.primary_key.columns.keys()), records)
    try:
        text = json.encode(list(dict(zip(keys, records, strict=True)).values())).decode()
    except UnicodeError:
        return None
    return None if any(it in text for it in _NEEDS_CONVERTING) else {"records": text}


@cache
def _is_plain(table: sa.Table) -> bool:
    """A column of JSON gets the text of an object or a list, but a string without its quotes."""
    types = [column.type for column in table.c if isinstance(column.type, Json)]
    return not any(isinstance(it, Encrypted) or it.shape is Any for it in types)


@cache
def _binary(table: sa.Table) -> list[str]:
    return [column.name for column in table.c if isinstance(column.type, sa.LargeBinary)]
