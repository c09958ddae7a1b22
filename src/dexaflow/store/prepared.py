"""Statements that run so often that SQLAlchemy's own work would cost more than the database's.

SQLAlchemy still writes the SQL and converts the values, but it is asked how only once.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.sql.compiler import SQLCompiler

Values = Mapping[str, Any]
_Converters = list[tuple[int, Callable[[Any], Any]]]


class Prepared:
    """A statement that is built once, and whose SQL does not depend on its parameters."""

    __slots__ = ("statement",)

    def __init__(self, statement: sa.ClauseElement) -> None:
        self.statement = statement


class Plan:
    """How one store runs a prepared statement on its driver's own cursor."""

    def __init__(self, prepared: Prepared, dialect: sa.Dialect) -> None:
        compiled = prepared.statement.compile(dialect=dialect)
        assert isinstance(compiled, SQLCompiler)
        assert not compiled.post_compile_params, "a list of values changes the SQL"
        self.sql = compiled.string
        self._dialect = dialect
        self._names = compiled.positiontup or list(compiled.bind_names.values())
        binds = compiled.binds
        self._constants = {it: binds[it].value for it in self._names if not binds[it].required}
        self._to_driver = _converters(
            binds[name].type.dialect_impl(dialect).bind_processor(dialect) for name in self._names
        )
        self._columns = getattr(prepared.statement, "exported_columns", ())
        self._from_driver: _Converters | None = None

    def execute(self, cursor: DBAPICursor, each: Sequence[Values]) -> None:
        if len(each) == 1:
            cursor.execute(self.sql, self._arguments(each[0]))
        else:
            cursor.executemany(self.sql, [self._arguments(values) for values in each])

    def _arguments(self, values: Values) -> Any:
        if self._constants:
            values = {**values, **self._constants}
        arguments = _convert([values[name] for name in self._names], self._to_driver)
        if self._dialect.positional:
            return arguments
        return dict(zip(self._names, arguments, strict=True))

    def rows(self, cursor: DBAPICursor) -> list[list[Any]]:
        if not (description := cursor.description):
            return []
        if self._from_driver is None:
            # Some types convert by what the database says that it sends.
            self._from_driver = _converters(
                column.type.dialect_impl(self._dialect).result_processor(self._dialect, sent[1])
                for column, sent in zip(self._columns, description, strict=True)
            )
        return [_convert(list(row), self._from_driver) for row in cursor.fetchall()]


class Plans(dict[Prepared, Plan]):
    """Those of one store, each made when it is first needed."""

    def __init__(self, dialect: sa.Dialect) -> None:
        self.dialect = dialect

    def __missing__(self, prepared: Prepared) -> Plan:
        self[prepared] = Plan(prepared, self.dialect)
        return self[prepared]


def run(connection: sa.Connection, plan: Plan, each: Sequence[Values]) -> list[list[Any]]:
    """Runs it once for each set of values, and gives the rows that it selects."""
    try:
        cursor = connection.connection.cursor()
        plan.execute(cursor, each)
        return plan.rows(cursor)
    except connection.dialect.loaded_dbapi.Error as error:
        raise_named(connection, error, plan.sql)


def raise_named(connection: sa.Connection, error: Exception, sql: str | None = None) -> NoReturn:
    """As for any other statement: it names the error, and empties the pool if the server left."""
    connection._handle_dbapi_exception(error, sql, None, None, None)


def _converters(functions: Iterable[Callable[[Any], Any] | None]) -> _Converters:
    return [(place, function) for place, function in enumerate(functions) if function]


def _convert(values: list[Any], converters: _Converters) -> list[Any]:
    for place, convert in converters:
        if (value := values[place]) is not None:
            values[place] = convert(value)
    return values
