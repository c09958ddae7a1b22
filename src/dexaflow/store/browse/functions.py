"""The functions that the two databases spell differently."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from dexaflow.store.columns import SafeText, UtcDateTime


class Seconds(FunctionElement[float]):
    """From one time to another."""

    type = sa.Double()
    inherit_cache = True


class JsonField(FunctionElement[str]):
    type = SafeText()
    inherit_cache = True


class HasEntry(FunctionElement[bool]):
    """Whether a JSON object has this text under this key, which may be any text."""

    type = sa.Boolean()
    inherit_cache = True


class IsListed(FunctionElement[bool]):
    """Whether a text is in a JSON array, which may be longer than a list of parameters can."""

    type = sa.Boolean()
    inherit_cache = True


class StartOfHour(FunctionElement[datetime]):
    type = UtcDateTime()
    inherit_cache = True


def _spell(function: type[FunctionElement[Any]], dialect: str, template: str) -> None:
    @compiles(function, dialect)
    def spelled(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        return template.format(*(compiler.process(part, **options) for part in element.clauses))


_spell(Seconds, "sqlite", "round((julianday({1}) - julianday({0})) * 86400, 3)")
_spell(Seconds, "postgresql", "CAST(EXTRACT(EPOCH FROM {1} - {0}) AS double precision)")
_spell(JsonField, "sqlite", "json_extract({0}, '$.' || {1})")
_spell(JsonField, "postgresql", "(CAST({0} AS json) ->> {1})")
_spell(HasEntry, "sqlite", "EXISTS (SELECT 1 FROM json_each({0}) WHERE key = {1} AND value = {2})")
# PostgreSQL refuses to look into JSON that has a NUL anywhere.
_spell(HasEntry, "postgresql", r"(CAST(replace({0}, '\u0000', '\ufffd') AS json) ->> {1} = {2})")
_spell(IsListed, "sqlite", "({0} IN (SELECT value FROM json_each({1})))")
_spell(IsListed, "postgresql", "({0} IN (SELECT json_array_elements_text(CAST({1} AS json))))")
_spell(StartOfHour, "sqlite", "(substr({0}, 1, 13) || ':00:00')")
_spell(StartOfHour, "postgresql", "date_trunc('hour', {0}, 'UTC')")
